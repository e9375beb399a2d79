// Fills an in-memory database, then queries and changes it.

#include "driver.h"
#include "sqlite3.h"

static int sum_row(void *unused, int columns, char **values, char **names) {
  for (int column = 0; column < columns; column++)
    if (values[column])
      sum_bytes(values[column], strlen(values[column]));
  return 0;
}

static void execute(sqlite3 *database, const char *sql) {
  char *error;
  if (sqlite3_exec(database, sql, sum_row, NULL, &error) != SQLITE_OK) {
    fprintf(stderr, "%s\n", error);
    exit(1);
  }
}

// One wide table: indexing, grouping, a self-join, sorting, a window, and many range queries.
static void reference(sqlite3 *database) {
  execute(database, "create table t(id integer primary key, a int, b int, s text);"
                    "with recursive c(i, x) as ("
                    "  select 1, 1 union all"
                    "  select i + 1, (x * 1105 + 12345) % 1048573 from c where i < 60000)"
                    "insert into t select i, x, x % 997, printf('k%x-%d', x, i % 100) from c;"
                    "create index ia on t(a);"
                    "create index ib on t(b, s);"
                    "select b, count(*), sum(a), max(s) from t group by b;"
                    "select count(*), sum(u.b) from t join t u on u.a = t.id * 7;"
                    "select count(*) from t where s like '%a%-1%';"
                    "select s from t order by s desc limit 20 offset 30000;"
                    "update t set a = a + b where id % 3 = 0;"
                    "delete from t where id % 7 = 0;"
                    "select sum(r) from ("
                    "  select rank() over (partition by b order by a) r from t where id < 15000);");
  for (int i = 0; i < 3000; i++) {
    char sql[200];
    sqlite3_snprintf(sizeof sql, sql,
                     "select count(*),max(s) from t where a between %d and %d+100 and b<>%d",
                     i * 300, i * 300, i);
    execute(database, sql);
  }
}

// A ledger: many small inserts that fire an upsert trigger, then outer joins and subqueries.
static void train(sqlite3 *database) {
  execute(database, "create table account(name text primary key, balance real) without rowid;"
                    "create table payment(payer text, payee text, amount real);"
                    "create index by_payer on payment(payer);"
                    "create trigger credit after insert on payment begin"
                    "  insert into account values (new.payee, new.amount)"
                    "  on conflict do update set balance = balance + new.amount;"
                    "end;"
                    "begin;");
  for (int i = 0; i < 3000; i++) {
    char sql[200];
    uint32_t dice = next_random();
    sqlite3_snprintf(sizeof sql, sql, "insert into payment values ('user%u', 'user%u', %u / 4.0)",
                     dice % 300, (dice >> 10) % 400, dice >> 22);
    execute(database, sql);
  }
  execute(database,
          "commit;"
          "select name, balance - total(amount) from account left join payment on payer = name"
          "  group by name order by 2, 1;"
          "select count(distinct b.payee) from payment a join payment b on b.payer = a.payee;"
          "select upper(payee) from payment p"
          "  where amount > (select avg(amount) from payment where payer = p.payer)"
          "  except select upper(payer) from payment;"
          "delete from payment where payee in (select name from account where balance < 900);"
          "select count(*), max(amount) from payment where payer glob '*1?';");
}

int main(int argc, char **argv) {
  sqlite3 *database;
  CHECK(sqlite3_open(":memory:", &database) == SQLITE_OK);
  if (is_training(argc, argv))
    train(database);
  else
    reference(database);
  return print_checksum();
}
