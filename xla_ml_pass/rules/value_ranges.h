// What is known of a module's values without running it: that a loop's counter
// is not negative, or that an argmax is an index of its array.

#ifndef XLA_ML_PASS_RULES_VALUE_RANGES_H_
#define XLA_ML_PASS_RULES_VALUE_RANGES_H_

#include "xla_ml_pass/analysis/instructions.h"
#include "xla_ml_pass/rules/interval.h"

namespace xla_ml {

class ValueRanges {
 public:
  explicit ValueRanges(xla::HloModule& module);

  // Of an array, whenever it is computed.
  Interval operator[](const Instruction* x) const;

  // For an instruction that was added since, after its operands.
  void Add(Instruction* x);

 private:
  // An array's bounds, or a tuple's parts.
  struct Value {
    static Value Any(const xla::Shape& shape);
    // Returns whether that added anything.
    bool Include(const Value& other);
    void Widen(const Value& next, const xla::Shape& shape);

    Interval bounds = {};
    std::vector<Value> parts = {};
  };

  const Value& Run(const xla::HloComputation& computation,
                   std::vector<Value> arguments);
  Value Evaluate(Instruction* x);
  Interval OfElementwise(Instruction* x) const;
  Interval Given(Instruction* x, Instruction* condition, bool holds,
                 int depth) const;
  Value OfLoop(const Instruction* loop);
  Value OfCombination(const Instruction* x);

  absl::flat_hash_map<const Instruction*, Value> values_;
};

}  // namespace xla_ml

#endif  // XLA_ML_PASS_RULES_VALUE_RANGES_H_
