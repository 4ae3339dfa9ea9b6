// views JOB: small jobs on a CUDA build of Kokkos itself. tests/product/kokkos_test.cpp runs them.
#include <Kokkos_Core.hpp>
#include <Kokkos_DualView.hpp>
#include <cstdio>
#include <map>
#include <string>
#include <vector>

#define MARK_LINE(name) std::printf("%s %d\n", name, __LINE__)

using Field = Kokkos::View<double*>;

constexpr std::size_t per_mib = (1 << 20) / sizeof(double);
constexpr int steps = 40;

double relax(const Field& field) {
  Kokkos::parallel_for(
      "relax", field.extent(0), KOKKOS_LAMBDA(int i) { field(i) = 0.5 * i; });
  double sum = 0;
  Kokkos::parallel_reduce(
      "sum", field.extent(0), KOKKOS_LAMBDA(int i, double& part) { part += field(i); }, sum);
  return sum;
}

/// Runs a solver that has one lasting field and one for each step, and calls `extra` in each step.
template <class Extra>
void solve(Extra extra) {
  const Field pressure("pressure", 16 * per_mib);
  double total = 0;
  for (int step = 0; step < steps; ++step) {
    const Field flux("flux", 8 * per_mib);
    extra(step);
    total += relax(flux) + relax(pressure);
  }
  std::printf("total %.0f\n", total);
}

void healthy() {
  solve([](int step) { relax(Field("stage " + std::to_string(step), per_mib)); });
}

void keeps_views() {
  std::vector<Field> history;
  solve([&](int) { history.emplace_back("halo", per_mib), MARK_LINE("leak"); });
}

void keeps_numbered_views() {
  std::vector<Field> history;
  solve([&](int step) { history.emplace_back("halo " + std::to_string(step), per_mib), MARK_LINE("leak"); });
}

void keeps_dual_views() {
  std::vector<Kokkos::DualView<double*>> history;
  solve([&](int) { history.emplace_back("halo", per_mib), MARK_LINE("leak"); });
}

void resizes() {
  Field halo("halo", per_mib);
  solve([&](int step) { Kokkos::resize(halo, (step + 2) * per_mib), MARK_LINE("leak"); });
}

void forgets_kokkos_free() {
  solve([](int) { Kokkos::kokkos_malloc("halo", per_mib * sizeof(double)), MARK_LINE("leak"); });
}

void forgets_cuda_free() {
  void* block = nullptr;
  solve([&](int) { cudaMalloc(&block, per_mib * sizeof(double)), MARK_LINE("leak"); });
}

void keeps_managed_views() {
  std::vector<Kokkos::View<double*, Kokkos::CudaUVMSpace>> history;
  solve([&](int) { history.emplace_back("halo", per_mib / 16), MARK_LINE("leak"); });
}

/// Kokkos passes a functor of this size through constant memory, and not as the kernel's argument.
struct LargeFunctor {
  Field field;
  double coefficients[128] = {};
  KOKKOS_FUNCTION void operator()(int i) const { field(i) += coefficients[i % 128]; }
};

void scale(const Field& field, const Kokkos::View<double>& factor) {
  Kokkos::parallel_for(
      "scale", field.extent(0), KOKKOS_LAMBDA(int i) { field(i) *= factor(); });
}

void use_team_scratch() {
  using Policy = Kokkos::TeamPolicy<>;
  Kokkos::parallel_for("teams", Policy(8, 32).set_scratch_size(1, Kokkos::PerTeam(4096)),
                       KOKKOS_LAMBDA(const Policy::member_type&){});
}

void wastes() {
  const Field never(Kokkos::ViewAllocateWithoutInitializing("never"), 32 * per_mib);
  const Field early(Kokkos::ViewAllocateWithoutInitializing("early"), 48 * per_mib);
  const Field late("late", 64 * per_mib);
  const Field busy("busy", 16 * per_mib);
  const LargeFunctor large{Field("in a large functor", 4 * per_mib)};
  const Kokkos::View<double> factor("factor");
  use_team_scratch();
  relax(late);
  for (int step = 0; step < steps; ++step) {
    if (step == steps / 2) relax(Field("spike", 128 * per_mib));
    scale(busy, factor);
    Kokkos::parallel_for("large", large.field.extent(0), large);
  }
  relax(early);
}

int main(int argc, char** argv) {
  const std::map<std::string, void (*)()> jobs{{"healthy", healthy},
                                               {"keeps_views", keeps_views},
                                               {"keeps_numbered_views", keeps_numbered_views},
                                               {"keeps_dual_views", keeps_dual_views},
                                               {"resizes", resizes},
                                               {"forgets_kokkos_free", forgets_kokkos_free},
                                               {"forgets_cuda_free", forgets_cuda_free},
                                               {"keeps_managed_views", keeps_managed_views},
                                               {"wastes", wastes}};
  const Kokkos::ScopeGuard kokkos(argc, argv);
  jobs.at(argv[1])();
}
