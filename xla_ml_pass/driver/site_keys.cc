#include "xla_ml_pass/driver/site_keys.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "tsl/platform/fingerprint.h"
#include "xla/primitive_util.h"
#include "xla_ml_pass/analysis/instructions.h"

namespace xla_ml {
namespace {

using Hashes = absl::flat_hash_map<const Instruction*, uint64_t>;

constexpr int kOperandDepth = 3;
constexpr int kHalfDigits = 10;
constexpr char kWholeModule[] = "module";

uint64_t ShapeHash(const xla::Shape& shape, bool with_sizes) {
  uint64_t hash = tsl::Fingerprint64(
      xla::primitive_util::LowercasePrimitiveTypeName(shape.element_type()));
  if (shape.IsTuple()) {
    for (const xla::Shape& part : shape.tuple_shapes())
      hash = tsl::FingerprintCat64(hash, ShapeHash(part, with_sizes));
  } else if (shape.IsArray()) {
    for (int64_t size : shape.dimensions())
      hash = tsl::FingerprintCat64(hash, with_sizes ? size : 0);
  }
  return hash;
}

uint64_t OwnHash(const Instruction* x, bool with_sizes) {
  return tsl::FingerprintCat64(
      tsl::Fingerprint64(xla::HloOpcodeString(x->opcode())),
      ShapeHash(x->shape(), with_sizes));
}

// Barriers do not count, so a key outlasts other decisions about buffers.
bool IsBarrier(const Instruction* x) {
  return xla::HloPredicateIsOp<Op::kAddDependency, Op::kAfterAll>(x);
}

const Instruction* PastBarriers(const Instruction* x) {
  return x->opcode() == Op::kAddDependency ? PastBarriers(x->operand(0)) : x;
}

uint64_t HashWithCallees(const Instruction* x, bool with_sizes) {
  const bool runs_bodies = xla::HloPredicateIsOp<Op::kWhile, Op::kConditional,
                                                 Op::kCall, Op::kFusion>(x);
  uint64_t callees = 0;
  for (const xla::HloComputation* callee : x->called_computations()) {
    for (const Instruction* part : callee->instructions()) {
      if (runs_bodies ? !IsBarrier(part) : part->IsRoot())
        callees += OwnHash(part, with_sizes);
    }
  }
  return tsl::FingerprintCat64(OwnHash(x, with_sizes), callees);
}

Hashes HashAll(const Instructions& all, bool with_sizes) {
  Hashes looks;
  for (const Instruction* x : all) looks[x] = HashWithCallees(x, with_sizes);
  for (int depth = 0; depth < kOperandDepth; ++depth) {
    // Users go first, so that each reads its operands as they were.
    for (auto x = all.rbegin(); x != all.rend(); ++x) {
      uint64_t& hash = looks.at(*x);
      for (const Instruction* operand : (*x)->operands())
        hash = tsl::FingerprintCat64(hash, looks.at(PastBarriers(operand)));
    }
  }
  absl::flat_hash_map<uint64_t, uint64_t> alike, earlier;
  for (const Instruction* x : all) ++alike[looks[x]];
  for (const Instruction* x : all) {
    uint64_t& hash = looks[x];
    const uint64_t which = alike[hash] << 32 | earlier[hash]++;
    hash = tsl::FingerprintCat64(hash, which) >> (64 - 4 * kHalfDigits);
  }
  return looks;
}

}  // namespace

SiteKeys::SiteKeys(const xla::HloModule& module) {
  const Instructions all = Within(*module.entry_computation());
  sized_ = HashAll(all, /*with_sizes=*/true);
  unsized_ = HashAll(all, /*with_sizes=*/false);
  for (const auto& [x, hash] : sized_) all_sized_.insert(hash);
}

std::string SiteKeys::Of(const Site& site) const {
  if (site.spans_module) return kWholeModule;
  return absl::StrFormat("%0*x-%0*x", kHalfDigits, sized_.at(site.anchor),
                         kHalfDigits, unsized_.at(site.anchor));
}

bool SiteKeys::Names(absl::string_view key, const Site& site) const {
  if (site.spans_module) return key == kWholeModule;
  uint64_t sized, unsized;
  if (key.size() != 2 * kHalfDigits + 1 ||
      !absl::SimpleHexAtoi(key.substr(0, kHalfDigits), &sized) ||
      !absl::SimpleHexAtoi(key.substr(kHalfDigits + 1), &unsized)) {
    return false;
  }
  return all_sized_.contains(sized) ? sized == sized_.at(site.anchor)
                                    : unsized == unsized_.at(site.anchor);
}

}  // namespace xla_ml
