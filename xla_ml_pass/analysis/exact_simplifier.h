#ifndef XLA_ML_PASS_ANALYSIS_EXACT_SIMPLIFIER_H_
#define XLA_ML_PASS_ANALYSIS_EXACT_SIMPLIFIER_H_

#include "xla/hlo/transforms/simplifiers/algebraic_simplifier.h"

namespace xla_ml {

// XLA's algebraic simplifier, without its rules for float arithmetic, such as
// (x + 1e8) - 1e8 => x and x / 15 => x * (1 / 15). They change values, and
// differ between versions, so they are left to the XLA that builds the program.
//
// It has the simplifier's name, so a user's flag that disables one disables
// both.
class ExactSimplifier : public xla::AlgebraicSimplifier {
 public:
  // x + 0 => x changes the sign of a zero. It is made only with `drops_zeros`.
  ExactSimplifier(const xla::AlgebraicSimplifierOptions& options,
                  bool drops_zeros)
      : AlgebraicSimplifier(options), drops_zeros_(drops_zeros) {}

 protected:
  absl::StatusOr<bool> RunImpl(
      xla::HloModule* module,
      const absl::flat_hash_set<absl::string_view>& threads) override;

 private:
  const bool drops_zeros_;
};

// Whether its elements are floats or complex numbers.
bool IsInexact(const xla::HloInstruction* x);

// In a comparison of such numbers, the operand that is asked to be at least the
// other; else -1.
int GreaterSide(const xla::HloInstruction* x);

// Whether it is a constant with `value` everywhere, or a broadcast of one.
bool IsAll(const xla::HloInstruction* x, int8_t value);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_ANALYSIS_EXACT_SIMPLIFIER_H_
