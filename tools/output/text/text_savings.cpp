#include "tools/output/text/text_savings.hpp"

#include "schema/base/text.hpp"

namespace memtally {

std::string setting_assignment(const Fit& fit, const std::string& setting) {
  // Of two values for one key, PyTorch takes the later.
  return fmt::format("{}={}{}{}", fit.settings_variable, printable(fit.recorded_settings),
                     fit.recorded_settings.empty() ? "" : ",", setting);
}

SavingWords words_for(const Saving& saving, const Fit& fit) {
  using Kind = Saving::Kind;
  const auto outcome = [&](const std::string& condition) {
    return fmt::format("Replayed {}, the {} falls from {} to {}.", condition,
                       saving.lowers_reserve() ? "reserve" : "peak of the tensors",
                       human_bytes(saving.before), human_bytes(saving.after));
  };
  switch (saving.kind) {
    case Kind::allocator_setting:
      return {fmt::format("Set {}.", setting_assignment(fit, saving.subject)), outcome("with that setting")};
    case Kind::shared_graph_pool:
      return {fmt::format("Capture the graphs into one pool, with {}, if they never run at the same time.",
                          saving.subject),
              outcome(fmt::format("with one pool in place of {}", grouped(saving.count)))};
    case Kind::reused_stream:
      return {"Make one stream and reuse it, since the cache keeps idle memory for each.",
              outcome(fmt::format("with one stream in place of {}", grouped(saving.count)))};
    case Kind::no_grad:
      return {saving.is_for_some_calls
                  ? "Turn gradients off for the calls here that no backward pass follows, with "
                    "torch.set_grad_enabled(is_training)."
                  : "Call the model under torch.no_grad() here, since no backward pass follows.",
              outcome(fmt::format("with {} that keep no graph", counted(saving.count, "call")))};
    case Kind::detached_result:
      return {"Something keeps each result of this call with its graph. Keep .item() or .detach() instead.",
              outcome(fmt::format("with each of {} freed by the next call", counted(saving.count, "graph")))};
    case Kind::checkpointing:
      return {
          fmt::format("Use activation checkpointing for each layer in {}. It costs a second forward pass.",
                      printable(saving.subject)),
          outcome(fmt::format("with {} that keep only their inputs", counted(saving.count, "layer")))};
    case Kind::fused_optimizer:
      return {"Create the optimizer with fused=True.", outcome("without the temporary tensors of its step")};
  }
  return {};
}

void add_savings(Page& page, const Fit& fit, const std::string& where) {
  if (fit.savings.empty()) return;
  page.line("\n{}", page.style.strong("What to change" + where));
  for (const Saving& saving : fit.savings) {
    const SavingWords words = words_for(saving, fit);
    page.line("  {:>10}  {}", human_bytes(saving.bytes()), words.change);
    if (!saving.stack.empty())
      page.line("{:14}{} {}", "",
                saving.kind == Saving::Kind::allocator_setting ? "The cache grew most at" : "at",
                page.lines_of(saving.stack).front());
    page.line("{:14}{}", "", page.style.faint(words.method));
  }
}

}  // namespace memtally
