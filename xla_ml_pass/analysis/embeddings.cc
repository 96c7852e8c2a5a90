#include "xla_ml_pass/analysis/embeddings.h"

#include <map>

#include "absl/strings/str_cat.h"
#include "xla/hlo/ir/hlo_module.h"
#include "xla/primitive_util.h"

namespace xla_ml {

extern const char kShippedEmbeddings[];

namespace {

using xla::HloInstruction;

constexpr float kTypeWeight = 0.5;
// Their sum is under 1, so a vector stays bounded however long the data flow.
constexpr float kOperandWeight = 0.4;
constexpr float kCalleeWeight = 0.4;
// Later operands share the last of these relations.
constexpr int kOperandRelations = 3;

absl::string_view TypeName(const HloInstruction* x) {
  if (!x->shape().IsArray()) return "no_array";
  return xla::primitive_util::LowercasePrimitiveTypeName(
      x->shape().element_type());
}

absl::string_view OperandKind(const HloInstruction* x) {
  if (!x->shape().IsArray()) return "tuple_operand";
  if (x->IsConstant()) return "constant_operand";
  constexpr absl::string_view kByRank[] = {"scalar_operand", "vector_operand",
                                           "matrix_operand", "tensor_operand"};
  return kByRank[std::min<size_t>(x->shape().dimensions().size(), 3)];
}

// A name that the corpus lacked has no vector, and adds nothing.
void AddNamed(absl::string_view name, float weight, Embedding& sum) {
  static const auto* const vocabulary = [] {
    auto* vocabulary = new absl::flat_hash_map<std::string, Embedding>;
    const Json::Value vectors = (*ParseJson(kShippedEmbeddings))["vectors"];
    for (const std::string& name : vectors.getMemberNames()) {
      for (int i = 0; i < kEmbeddingSize; ++i)
        (*vocabulary)[name][i] = vectors[name][i].asFloat();
    }
    return vocabulary;
  }();
  const auto found = vocabulary->find(name);
  for (int i = 0; i < kEmbeddingSize && found != vocabulary->end(); ++i)
    sum[i] += weight * found->second[i];
}

}  // namespace

Embeddings EmbedInstructions(const xla::HloModule& module) {
  Embeddings embeddings;
  embeddings.reserve(module.instruction_count());
  for (const auto* computation : module.MakeComputationPostOrder()) {
    for (const HloInstruction* x : computation->MakeInstructionPostOrder()) {
      Embedding sum = {};
      const auto add = [&](const HloInstruction* source, float weight) {
        const Embedding& vector = embeddings[source];
        for (int i = 0; i < kEmbeddingSize; ++i) sum[i] += weight * vector[i];
      };
      AddNamed(xla::HloOpcodeString(x->opcode()), 1, sum);
      AddNamed(TypeName(x), kTypeWeight, sum);
      for (const HloInstruction* operand : x->operands()) {
        const float weight = kOperandWeight / x->operand_count();
        AddNamed(OperandKind(operand), weight, sum);
        add(operand, weight);
      }
      for (const auto* callee : x->called_computations()) {
        add(callee->root_instruction(),
            kCalleeWeight / x->called_computations().size());
      }
      embeddings[x] = sum;
    }
  }
  return embeddings;
}

Json::Value CountRelations(const xla::HloModule& module) {
  std::map<std::array<std::string, 3>, int> counts;
  for (const xla::HloComputation* computation : module.computations()) {
    for (const HloInstruction* x : computation->instructions()) {
      const auto count = [&](std::string relation, absl::string_view tail) {
        ++counts[{std::string(xla::HloOpcodeString(x->opcode())),
                  std::move(relation), std::string(tail)}];
      };
      count("type", TypeName(x));
      for (int i = 0; i < x->operand_count(); ++i) {
        count(absl::StrCat("operand", std::min(i, kOperandRelations - 1)),
              OperandKind(x->operand(i)));
      }
      for (const HloInstruction* user : x->users())
        count("user", xla::HloOpcodeString(user->opcode()));
    }
  }
  Json::Value rows = Json::arrayValue;
  for (const auto& [triple, count] : counts)
    rows.append(JsonArray(triple)).append(count);
  return rows;
}

}  // namespace xla_ml
