#include "xla_ml_pass/guards/value_guard.h"

#include <future>
#include <map>
#include <set>

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "tsl/platform/cpu_info.h"
#include "xla_ml_pass/analysis/exact_simplifier.h"
#include "xla_ml_pass/analysis/simplify.h"
#include "xla_ml_pass/guards/folds.h"
#include "xla_ml_pass/guards/library.h"
#include "xla_ml_pass/module/xla_flags.h"

namespace xla_ml {
namespace {

constexpr int64_t kOpcodeStride = 1 << 10;
// XLA hands metadata on to an instruction's replacement only if it has a name.
constexpr char kUnnamed[] = "xla_ml.unnamed";
// A shield can cut a library call in two, which the next round sees.
constexpr int kMostRounds = 4;

Instructions Watched(xla::HloModule& module) {
  Instructions watched;
  for (xla::HloComputation* computation : module.MakeNonfusionComputations()) {
    absl::c_copy_if(
        computation->MakeInstructionPostOrder(), std::back_inserter(watched),
        [](const Instruction* x) { return MayFold(x) || DiffersInLibrary(x); });
  }
  return watched;
}

// XLA fills this field only after it has generated code.
void SetMark(Instruction* x, int64_t mark) {
  xla::OpMetadata metadata = x->metadata();
  metadata.set_size_of_generated_code_in_bytes(mark);
  if (mark != 0 && metadata.op_name().empty()) metadata.set_op_name(kUnnamed);
  if (mark == 0 && absl::EndsWith(metadata.op_name(), kUnnamed))
    metadata.clear_op_name();
  x->set_metadata(metadata);
}

// 0 if it has none. XLA also hands metadata on to other kinds of instruction.
int64_t NumberOf(const Instruction* x) {
  const int64_t mark = x->metadata().size_of_generated_code_in_bytes();
  const bool is_own = mark % kOpcodeStride == static_cast<int>(x->opcode());
  return is_own ? mark / kOpcodeStride : 0;
}

void SetNumber(Instruction* x, int64_t number) {
  SetMark(x, number * kOpcodeStride + static_cast<int>(x->opcode()));
}

// What XLA will do to one instruction. A function's has a copy for each call.
struct Fate {
  struct Operand {
    Folds in_all = Folds().set(), in_any;
    std::set<int64_t> partners;  // The numbers of what it folds with.
  };
  std::map<int64_t, Operand> operands;
  bool all_in_library = true, any_in_library = false;
  bool is_extremum = false;
  // Which numbers the library's maximum loses to a NaN depends on these.
  std::set<Dims> compared;
};
using Fates = std::map<int64_t, Fate>;

absl::StatusOr<Fates> FatesIn(std::unique_ptr<xla::HloModule> scratch) {
  ClearDumpFlags(scratch->mutable_config().mutable_debug_options());
  ABSL_RETURN_IF_ERROR(Foresee(*scratch));
  const auto in_library = InLibrary(*scratch);
  Fates fates;
  for (const Instruction* x : Watched(*scratch)) {
    if (NumberOf(x) == 0) continue;
    Fate& fate = fates[NumberOf(x)];
    for (int64_t i = 0; MayFold(x) && i < x->operand_count(); ++i) {
      const Folds folds = FoldsAt(x, i);
      fate.operands[i].in_all &= folds;
      fate.operands[i].in_any |= folds;
      if (Chained(folds).any())
        fate.operands[i].partners.insert(NumberOf(Partner(x, i)));
    }
    const bool differs = DiffersInLibrary(x) && in_library.contains(x);
    fate.all_in_library &= differs;
    fate.any_in_library |= differs;
    fate.is_extremum = IsExtremum(x);
    if (fate.is_extremum && x->has_to_apply())
      fate.compared.insert(DimsOf(x->operand(0)));
  }
  return fates;
}

// The rewritten module's instructions under new numbers, beside their old ones.
class Comparison {
 public:
  Comparison(xla::HloModule& module, Fates before)
      : module_(module), before_(std::move(before)), watched_(Watched(module)) {
    for (Instruction* x : watched_) {
      origins_.push_back(NumberOf(x));
      SetNumber(x, origins_.size());
    }
  }

  // Returns whether it is worth looking again.
  absl::StatusOr<bool> Shield() {
    ABSL_ASSIGN_OR_RETURN(const Fates after, FatesIn(module_.Clone("")));
    const bool keeps_nan = HasExtremumLeftLibrary(after);
    const std::set<int64_t> broken = BrokenChains(after);
    bool shielded = false, uses_library = false;
    for (const auto& [number, fate] : after) {
      Instruction* x = watched_[number - 1];
      const Fate* old = FateBefore(number);
      for (const auto& [i, operand] : fate.operands) {
        // Which compares stock XLA folds depends on its version, and none has
        // to be.
        Folds fresh = old == nullptr || x->opcode() == Op::kCompare ||
                              IsDoubtful(operand.in_any)
                          ? operand.in_any
                          : operand.in_any & ~old->operands.at(i).in_all;
        if (broken.count(origins_[number - 1]))
          fresh |= Chained(operand.in_any);
        if (fresh.none()) continue;
        ABSL_RETURN_IF_ERROR(Prevent(fresh, x, i));
        shielded = true;
      }
      if (!fate.any_in_library) continue;
      uses_library = true;
      if (old && old->all_in_library && !(keeps_nan && fate.is_extremum))
        continue;
      ABSL_RETURN_IF_ERROR(KeepOutOfLibrary(x));
      shielded = true;
    }
    return shielded && uses_library;
  }

 private:
  const Fate* FateBefore(int64_t number) const {
    const auto found = before_.find(origins_[number - 1]);
    return found == before_.end() ? nullptr : &found->second;
  }

  // Half of a chain of folds gives neither stock XLA's value nor the written
  // one. Returns the old numbers of all in each chain that has lost a link.
  std::set<int64_t> BrokenChains(const Fates& after) const {
    std::vector<int64_t> open;
    for (const auto& [number, fate] : after) {
      const Fate* old = FateBefore(number);
      if (old == nullptr) continue;
      for (const auto& [i, now] : fate.operands) {
        const Folds was = old->operands.at(i).in_all,
                    was_in_any = old->operands.at(i).in_any;
        const bool is_lost =
            Chained((was & ~now.in_all) | (was_in_any & ~now.in_any)).any();
        const bool gets_shield =
            (now.in_any & ~was).any() || IsDoubtful(now.in_any);
        if (is_lost || (gets_shield && Chained(was).any()))
          open.push_back(origins_[number - 1]);
      }
    }
    std::map<int64_t, std::vector<int64_t>> links;
    for (const auto& [number, fate] : before_) {
      for (const auto& [i, operand] : fate.operands) {
        for (int64_t partner : operand.partners) {
          if (partner == 0) continue;
          links[number].push_back(partner);
          links[partner].push_back(number);
        }
      }
    }
    std::set<int64_t> broken;
    while (!open.empty()) {
      const int64_t number = open.back();
      open.pop_back();
      if (broken.insert(number).second)
        absl::c_copy(links[number], std::back_inserter(open));
    }
    return broken;
  }

  // One that has left gives NaN for a whole row. Another in the library would
  // drop that NaN, and the row's numbers with it. So then they all leave.
  bool HasExtremumLeftLibrary(const Fates& after) const {
    std::set<int64_t> stayed;
    for (const auto& [number, fate] : after) {
      const Fate* old = FateBefore(number);
      if (!fate.is_extremum || !old || !old->any_in_library) continue;
      if (!fate.all_in_library || fate.compared != old->compared) return true;
      stayed.insert(origins_[number - 1]);
    }
    return absl::c_any_of(before_, [&](const auto& entry) {
      return entry.second.is_extremum && entry.second.any_in_library &&
             !stayed.count(entry.first);
    });
  }

  xla::HloModule& module_;
  const Fates before_;
  const Instructions watched_;
  std::vector<int64_t> origins_;
};

}  // namespace

struct ValueGuard::Before {
  std::future<absl::StatusOr<Fates>> fates;
};

ValueGuard::ValueGuard(xla::HloModule& module) : module_(module) {
  int64_t count = 0;
  for (Instruction* x : Watched(module)) SetNumber(x, ++count);
  // Found beside the rewrites if there is a core for it: the user is waiting.
  const std::launch when = tsl::port::NumSchedulableCPUs() > 1
                               ? std::launch::async | std::launch::deferred
                               : std::launch::deferred;
  before_.reset(new Before{std::async(when, FatesIn, module.Clone(""))});
}

ValueGuard::~ValueGuard() = default;

absl::Status ValueGuard::Shield() {
  ABSL_ASSIGN_OR_RETURN(Fates before, before_->fates.get());
  for (Instruction* x : Watched(module_)) {
    if (IsNew(x) && IsInexact(x)) ABSL_RETURN_IF_ERROR(KeepAddedZero(x));
  }
  Comparison comparison(module_, std::move(before));
  for (int round = 0; round < kMostRounds; ++round) {
    ABSL_ASSIGN_OR_RETURN(const bool again, comparison.Shield());
    if (!again) break;
  }
  Release();
  return absl::OkStatus();
}

void ValueGuard::Release() {
  for (xla::HloComputation* computation : module_.computations()) {
    for (Instruction* x : computation->instructions()) {
      if (x->metadata().size_of_generated_code_in_bytes() != 0) SetMark(x, 0);
    }
  }
}

bool ValueGuard::IsNew(const Instruction* x) { return NumberOf(x) == 0; }

}  // namespace xla_ml
