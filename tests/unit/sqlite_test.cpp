// Parameters and columns are bound by name.
#include "schema/base/sqlite.hpp"

#include "tests/support/catch.hpp"

using namespace memtally;

TEST_CASE("the order of parameters and columns does not matter and a wrong name is an error") {
  Database database;
  const char* sql = "SELECT :a - :b AS difference, :a AS first";
  int first = 0;
  int difference = 0;
  database.query(sql, {{"b", 2}, {"a", 7}}).next({{"first", first}, {"difference", difference}});
  CHECK(std::pair(first, difference) == std::pair(7, 5));
  database.query(sql, {{"a", 9}, {"b", 1}}).next({{"difference", difference}, {"first", first}});
  CHECK(std::pair(first, difference) == std::pair(9, 8));

  CHECK_THROWS_AS(database.query(sql, {{"a", 1}, {"c", 2}}), Error);
  CHECK_THROWS_AS(database.query(sql, {{"a", 1}, {"b", 2}}).next({{"second", first}}), Error);
}

TEST_CASE("batched rows all arrive in their columns") {
  Database database;
  database.run_script("CREATE TABLE t (n, twice, one)");
  Transaction transaction(database);
  for (int n = 0; n < 100; ++n)
    database.insert_batched("INSERT INTO t (n, one, twice) VALUES (:n, 1, :twice)",
                            {{"twice", 2 * n}, {"n", n}});
  transaction.commit();
  int good = 0;
  database.query("SELECT count(DISTINCT n) AS good FROM t WHERE twice = 2 * n AND one = 1")
      .next({{"good", good}});
  CHECK(good == 100);
}
