#include "schema/store/ending.hpp"

#include "schema/base/sqlite.hpp"
#include "sql/writer.hpp"

namespace memtally {

void store_ending(Database& database, const Ending& ending) {
  database.run(sql::update_ending, {{"ended", ending.detached ? "detached"
                                              : ending.exited ? "exit"
                                                              : "cut_short"},
                                    {"exitStatus", ending.status},
                                    {"signal", ending.signal},
                                    {"end", ending.time}});
}

void store_notice(Database& database, const std::string& message, bool is_gap) {
  database.run(sql::insert_notice, {{"isGap", is_gap}, {"message", message}});
}

}  // namespace memtally
