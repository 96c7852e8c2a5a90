// Cuts small subgraphs out of a module, as terms that rules could be made of.

#ifndef XLA_ML_PASS_RULES_SUBGRAPHS_H_
#define XLA_ML_PASS_RULES_SUBGRAPHS_H_

#include <string>
#include <vector>

#include "xla_ml_pass/analysis/instructions.h"
#include "xla_ml_pass/rules/interval.h"

namespace xla_ml {

// The fields are those of the messages of the same names.
struct Leaf {
  std::string name;
  xla::PrimitiveType type;
  Interval bounds;
  int64_t extent;
};

struct Subgraph {
  std::string term;
  std::vector<Leaf> leaves;
  std::string key;
  double runs = 0;
  std::string simplified = "";
};

struct Mining {
  int64_t most_subgraphs;
  int64_t least_operations;
  int64_t most_operations;
};

// Those that run most often, each kind once.
std::vector<Subgraph> MineSubgraphs(xla::HloModule& module,
                                    const Mining& mining);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_RULES_SUBGRAPHS_H_
