#ifndef XLA_ML_PASS_REWRITES_SHARED_OPEN_LOOP_H_
#define XLA_ML_PASS_REWRITES_SHARED_OPEN_LOOP_H_

#include "xla_ml_pass/rewrites/shared/builders.h"

namespace xla_ml {

// A loop whose state can be added to in place, so that all inside it stays
// valid.
class OpenLoop {
 public:
  // Nothing if any reader of its state takes that whole.
  static std::optional<OpenLoop> Of(Instruction* loop);

  Instruction* loop() const { return loop_; }
  // The tuple that a trip returns.
  Instruction* next() const { return loop_->while_body()->root_instruction(); }

  // Whether `x` is that element of the state, as a trip finds it.
  bool IsElement(const Instruction* x, int64_t index) const;
  bool IsTested(int64_t index) const;

  // Whether it is the same on every trip, or only a move of such an array.
  bool IsInvariant(const Instruction* x) const;
  // Such a value, before the loop.
  Instruction* Before(Instruction* x) const;

  // Adds an element that keeps its value, and returns it as a trip finds it.
  Instruction* Carry(Instruction* start) const;

  // What the loop leaves in an element.
  Instruction* After(int64_t index) const;
  // Gives those that read it so far `change` of it instead.
  absl::Status ChangeAfter(
      int64_t index,
      absl::FunctionRef<Instruction*(Instruction*)> change) const;

 private:
  explicit OpenLoop(Instruction* loop) : loop_(loop) {}

  Instruction* loop_;
};

}  // namespace xla_ml

#endif  // XLA_ML_PASS_REWRITES_SHARED_OPEN_LOOP_H_
