#include "xla_ml_pass/rewrites/expand_linear_algebra.h"

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "xla_ml_pass/rewrites/shared/small_matrices.h"

namespace xla_ml {
namespace {

constexpr int64_t kMostRows = 16;
// Of a factorisation that goes over the whole matrix for each column.
constexpr int64_t kMostColumns = 8;

bool Calls(const Instruction* x, absl::string_view routine) {
  return x->IsCustomCall(absl::StrCat("lapack_s", routine, "_ffi")) ||
         x->IsCustomCall(absl::StrCat("lapack_d", routine, "_ffi"));
}

// jaxlib gives each of LAPACK's letters as its code.
bool HasOption(const Instruction* x, absl::string_view name, char letter) {
  return absl::StrContains(
      x->raw_backend_config_string(),
      absl::StrCat(name, " = ", static_cast<int>(letter), " : ui8"));
}

bool HasChoice(const Instruction* x, absl::string_view name,
               absl::string_view letters) {
  return absl::c_any_of(
      letters, [&](char letter) { return HasOption(x, name, letter); });
}

bool IsSmallCall(const Instruction* x) {
  if (x->opcode() != Op::kCustomCall || x->operand_count() == 0 ||
      absl::c_any_of(x->operands(), [](auto* a) { return Size(a) == 0; })) {
    return false;
  }
  const Dims dims = DimsOf(x->operand(0));
  if (dims.size() < 2 || dims.end()[-2] > kMostRows) return false;
  if (Calls(x, "potrf")) return HasChoice(x, "uplo", "LU");
  if (Calls(x, "trsm")) {
    return x->operand_count() == 2 && HasChoice(x, "side", "LR") &&
           HasChoice(x, "uplo", "LU") && HasChoice(x, "trans_x", "NTC") &&
           HasChoice(x, "diag", "NU");
  }
  return dims.back() <= kMostColumns &&
         (Calls(x, "getrf") || Calls(x, "geqrf") || Calls(x, "orgqr"));
}

XlaOp WriteOut(const Instruction* x, Operands operands) {
  const bool is_lower = HasOption(x, "uplo", 'L');
  if (Calls(x, "potrf")) return CholeskyFactor(operands[0], is_lower);
  if (Calls(x, "getrf")) return LuFactors(operands[0]);
  if (Calls(x, "geqrf")) return QrFactors(operands[0]);
  if (Calls(x, "orgqr")) return ProductOfReflectors(operands[0], operands[1]);
  return SolveTriangular(operands[0], operands[1],
                         {.is_on_left = HasOption(x, "side", 'L'),
                          .is_lower = is_lower,
                          .is_transposed = !HasOption(x, "trans_x", 'N'),
                          .has_unit_diagonal = HasOption(x, "diag", 'U')});
}

// The site of the factorisation whose result is the matrix that `call` reads.
Site* SiteOfFactors(Instruction* call, std::vector<Site>& sites) {
  if (!Calls(call, "trsm") && !Calls(call, "orgqr")) return nullptr;
  absl::flat_hash_set<const Instruction*> sources;
  const auto add = [&](const Instruction* x) {
    sources.insert(x->opcode() == Op::kGetTupleElement ? x->operand(0) : x);
  };
  Instruction* matrix = call->mutable_operand(0);
  add(matrix);
  for (const Instruction* x : Cone(matrix)) {
    if (IsFusible(x)) absl::c_for_each(x->operands(), add);
  }
  for (Site& site : sites) {
    if (IsSmallCall(site.anchor) && sources.contains(site.anchor)) return &site;
  }
  return nullptr;
}

void FindIn(const xla::HloComputation& computation, std::vector<Site>& sites) {
  for (Instruction* x : computation.MakeInstructionPostOrder()) {
    if (xla::HloPredicateIsOp<Op::kConditional, Op::kCall>(x)) {
      for (const auto* branch : x->called_computations())
        FindIn(*branch, sites);
    }
    Site site{
        .anchor = x,
        .region = x->opcode() == Op::kWhile ? Inside(x) : Instructions{x}};
    for (const Instruction* call : site.region) {
      if (IsSmallCall(call))
        site.length =
            std::max<double>(site.length, DimsOf(call->operand(0)).end()[-2]);
    }
    if (site.length == 0) continue;
    if (Site* factors = SiteOfFactors(x, sites)) {
      factors->region.push_back(x);
    } else {
      sites.push_back(std::move(site));
    }
  }
}

std::vector<Site> Find(const Scene& scene) {
  std::vector<Site> sites;
  FindIn(*scene.module.entry_computation(), sites);
  return sites;
}

absl::Status Build(const Site& site) {
  for (Instruction* x : site.region) {
    if (!IsSmallCall(x)) continue;
    ABSL_RETURN_IF_ERROR(
        ReplaceBy(x, [&](Operands operands) { return WriteOut(x, operands); }));
  }
  return absl::OkStatus();
}

}  // namespace

const Rewrite kExpandLinearAlgebra = {
    .name = "expand-linear-algebra",
    .where = "Cholesky or a triangular solve up to 16x16, LU or QR up to 16x8",
    .help = "write out LAPACK's work on small matrices as arithmetic",
    .may_change = Numerics::kMethod,
    .kind = SiteKind::kFactorizations,
    .find = Find,
    .build = Build,
    .applies = Has<Op::kCustomCall>,
    .needs_simplifying = true,
    .often_gains = true,
};

}  // namespace xla_ml
