// What a rule puts in the place of a match.

#ifndef XLA_ML_PASS_RULES_REPLACEMENT_H_
#define XLA_ML_PASS_RULES_REPLACEMENT_H_

#include <optional>

#include "xla_ml_pass/rules/match.h"

namespace xla_ml {

class Replacement {
 public:
  // Nothing, if the dimensions do not fit or a constant cannot be worked out.
  static std::optional<Replacement> Of(const Term& to, const Match& match);

  // Whether it adds no more operations, and no more work, than it frees.
  bool Pays(const Match& match) const;

  // Adds its instructions, and returns the last.
  Instruction* Build(const Match& match, ValueRanges& ranges) const;

 private:
  static std::optional<Replacement> Of(const Term& term, const Match& match,
                                       xla::PrimitiveType type,
                                       const Dims& dims);
  std::unique_ptr<Instruction> Create(const Match& match,
                                      const Instructions& operands) const;
  void ForEach(absl::FunctionRef<void(const Replacement&)> visit) const;

  const Term* term_ = nullptr;
  xla::Shape shape_;
  // One of the three: an instruction that stays, a constant, or an operation.
  Instruction* kept_ = nullptr;
  std::shared_ptr<xla::Literal> fill_;
  std::vector<Replacement> operands_;
  Dims sizes_;
};

}  // namespace xla_ml

#endif  // XLA_ML_PASS_RULES_REPLACEMENT_H_
