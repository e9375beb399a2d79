// Searches random 3-SAT formulas at the threshold of satisfiability, for a fixed number of
// conflicts.

#include "ccadical.h"
#include "driver.h"

// The clauses that the solver learns trace its whole search, which its answer does not.
static void sum_clause(void *unused, int *literals) {
  for (; *literals; literals++)
    sum_word(*literals);
}

static void solve(int variables, int conflicts) {
  CCaDiCaL *solver = ccadical_init();
  for (int clause = 0; clause < variables * 43 / 10; clause++) {
    for (int i = 0; i < 3; i++) {
      uint32_t dice = next_random();
      int variable = 1 + (dice >> 4) % variables;
      ccadical_add(solver, dice & 1 ? variable : -variable);
    }
    ccadical_add(solver, 0);
  }
  ccadical_set_learn(solver, NULL, 12, sum_clause);
  ccadical_limit(solver, "conflicts", conflicts);
  sum_word(ccadical_solve(solver));
  sum_word(ccadical_active(solver));
  sum_word(ccadical_irredundant(solver));
  ccadical_release(solver);
}

int main(int argc, char **argv) {
  if (is_training(argc, argv)) {
    solve(300, 6000);
  } else {
    solve(200, 12000);
    solve(600, 12000);
  }
  return print_checksum();
}
