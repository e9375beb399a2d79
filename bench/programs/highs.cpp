// Solves sparse linear programs by the dual and the primal simplex method. It calls the solver
// directly, since the class `Highs` needs every other solver.

#include "HighsExternalApi.h"
#include "lp_data/HighsLpSolverObject.h"
#include "lp_data/HighsLpUtils.h"
#include "lp_data/HighsSolutionDebug.h"
#include "parallel/HighsParallel.h"

#include <cstdio>
#include <cstring>
#include <random>

// The files that define these would need the other solvers too. Only the first is ever called.
void HighsCallback::clear() {}
void HighsCallback::clearHighsCallbackOutput() { abort(); }
bool HighsCallback::callbackAction(int, const std::string &) { abort(); }
void HighsBasis::clear() { abort(); }
void HighsSolution::clear() { abort(); }
HighsExternalApi &HighsExternalApi::instance() { abort(); }
bool HighsExternalApi::tryLoad(const std::string &, bool) { abort(); }
HighsCDouble HighsHessian::objectiveCDoubleValue(const std::vector<double> &) const { abort(); }
HighsDebugStatus debugHighsBasisConsistent(const HighsOptions &, const HighsLp &,
                                           const HighsBasis &) {
  abort();
}
void getLpKktFailures(const HighsOptions &, const HighsLp &, const HighsSolution &,
                      const HighsBasis &, HighsInfo &, HighsPrimalDualErrors *, bool) {
  abort();
}

// The standard fixes this generator's sequence. driver.h is for C only.
static std::minstd_rand generator;
static uint32_t checksum = 2166136261u;

static int random_below(int limit) { return generator() % limit; }

static void sum_word(uint32_t word) {
  checksum = (checksum ^ word) * 16777619u;
  checksum ^= checksum >> 15;
}

static void sum_numbers(const std::vector<double> &numbers) {
  for (double number : numbers) {
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    sum_word(bits ^ bits >> 32);
  }
}

// Each column has `entries` rows within `band` of one another. The rows' bounds lie around a
// random point, so the program is feasible.
static HighsLp make_program(int rows, int columns, int entries, int band) {
  HighsLp lp;
  HighsSparseMatrix &matrix = lp.a_matrix_;
  lp.num_row_ = matrix.num_row_ = rows;
  lp.num_col_ = matrix.num_col_ = columns;
  std::vector<double> activities(rows);
  for (int column = 0; column < columns; column++) {
    int point = random_below(4), row = random_below(rows);
    lp.col_cost_.push_back(random_below(100) - 30);
    lp.col_lower_.push_back(0);
    lp.col_upper_.push_back(point + 1 + random_below(20));
    for (int entry = 0; entry < entries; entry++) {
      row = (row + 1 + random_below(band / entries)) % rows;
      double size = 1 + random_below(9), value = random_below(3) ? size : -size;
      matrix.index_.push_back(row);
      matrix.value_.push_back(value);
      activities[row] += value * point;
    }
    matrix.start_.push_back(matrix.index_.size());
  }
  for (double activity : activities) {
    bool is_equation = random_below(3) == 0;
    lp.row_lower_.push_back(is_equation ? activity : -kHighsInf);
    lp.row_upper_.push_back(is_equation ? activity : activity + random_below(10));
  }
  return lp;
}

static void solve(HighsLp lp, SimplexStrategy strategy) {
  HighsBasis basis;
  HighsSolution solution;
  HighsInfo info;
  HEkk simplex;
  HighsCallback callback(nullptr);
  HighsOptions options;
  HighsTimer timer;
  options.output_flag = false;
  options.simplex_strategy = strategy;
  HighsLpSolverObject solver(lp, basis, solution, info, simplex, callback, options, timer);
  considerScaling(options, lp);
  simplex.moveLp(solver);
  if (simplex.solve() != HighsStatus::kOk || simplex.model_status_ != HighsModelStatus::kOptimal) {
    fprintf(stderr, "found no optimum\n");
    exit(1);
  }
  solution = simplex.getSolution();
  sum_word(simplex.iteration_count_);
  sum_numbers(solution.col_value);
  sum_numbers(solution.row_dual);
}

int main(int argc, char **argv) {
  bool training = argc == 2 && strcmp(argv[1], "train") == 0;
  if (argc > 1 && !training) {
    fprintf(stderr, "usage: %s [train]\n", argv[0]);
    return 2;
  }
  highs::parallel::initialize_scheduler(1);
  if (training) {
    solve(make_program(1200, 2000, 4, 60), kSimplexStrategyDual);
    solve(make_program(200, 500, 3, 150), kSimplexStrategyPrimal);
  } else {
    solve(make_program(560, 1600, 5, 560), kSimplexStrategyDual);
    solve(make_program(7000, 14000, 3, 30), kSimplexStrategyDual);
    solve(make_program(1000, 2000, 4, 80), kSimplexStrategyPrimal);
  }
  printf("%08x\n", unsigned(checksum));
}
