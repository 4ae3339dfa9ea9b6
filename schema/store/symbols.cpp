#include "schema/store/symbols.hpp"

#include <map>

#include "sql/symbols.hpp"

namespace memtally {

std::vector<UnresolvedModule> read_unresolved_modules(Database& database) {
  std::vector<UnresolvedModule> modules;
  UnresolvedModule module;
  for (Rows rows = database.query(sql::select_unresolved_modules);
       rows.next({{"_id_", module.id},
                  {"path", module.path},
                  {"buildId", module.build_id},
                  {"recordingStart", module.recorded}});) {
    modules.push_back(module);
  }
  if (modules.empty()) return modules;

  std::map<std::int64_t, std::vector<std::uint64_t>> offsets;
  std::int64_t id = 0;
  std::uint64_t offset = 0;
  for (Rows rows = database.query(sql::select_unresolved_offsets);
       rows.next({{"module", id}, {"offset", offset}});) {
    offsets[id].push_back(offset);
  }
  for (UnresolvedModule& each : modules) each.offsets = std::move(offsets[each.id]);
  return modules;
}

void store_stack_sites(Database& database, const std::vector<StackSite>& sites) {
  for (const StackSite& each : sites)
    database.run(sql::replace_stack_site,
                 {{"stack", each.stack}, {"site", each.site}, {"location", each.location}});
}

void store_symbols(Database& database, const std::vector<ResolvedModule>& modules) {
  for (const ResolvedModule& module : modules) {
    for (const ResolvedModule::Address& address : module.addresses) {
      int depth = 0;
      for (const Symbol& symbol : address.symbols) {
        database.run(sql::insert_symbol, {{"module", module.id},
                                          {"offset", address.offset},
                                          {"inlineDepth", depth++},
                                          {"function", symbol.function},
                                          {"file", symbol.file},
                                          {"line", symbol.line},
                                          {"isCuda", symbol.is_cuda}});
      }
    }
    database.run(sql::mark_module_resolved, {{"id", module.id}});
  }
  database.run_script(sql::move_pcs_out_of_cuda);
}

}  // namespace memtally
