#ifndef TESTS_XLA_ML_PASS_REWRITES_HARNESS_H_
#define TESTS_XLA_ML_PASS_REWRITES_HARNESS_H_

#include <string>

#include "gtest/gtest.h"

namespace xla_ml {

struct Rewritten {
  // How often `part` stands in the text.
  int Count(const std::string& part) const;

  int sites = 0;
  // The module before XLA's passes or, for the order of kernels, after them.
  std::string text;
  // Temporaries, over stock XLA's.
  double memory = 1;
};

// Takes a rewrite at each of its sites, or at the one that follows an '@'. The
// result is run, and the test fails unless it agrees with stock XLA's. `hlo`
// needs no header, and can call the f32 reducer `sum`.
Rewritten Take(const std::string& rewrite, const std::string& hlo);

}  // namespace xla_ml

#endif  // TESTS_XLA_ML_PASS_REWRITES_HARNESS_H_
