#include "xla_ml_pass/frontends/env/feature_record.h"

#include <set>

#include "xla/hlo/ir/hlo_module.h"
#include "xla_ml_pass/analysis/embeddings.h"
#include "xla_ml_pass/analysis/estimate.h"
#include "xla_ml_pass/analysis/work.h"

namespace xla_ml {
namespace {

Json::Int64 BytesOf(const xla::HloInstruction* x) {
  return std::min(Bytes(x->shape()), 9e18);
}

const char* Group(const xla::HloInstruction* x) {
  if (xla::HloPredicateIsOp<Op::kReduce, Op::kReduceWindow, Op::kAllReduce,
                            Op::kReduceScatter, Op::kSelectAndScatter>(x)) {
    return "reduction";
  }
  if (xla::HloPredicateIsOp<Op::kWhile, Op::kConditional, Op::kCall>(x))
    return "control_flow";
  if (xla::HloPredicateIsOp<
          Op::kBitcast, Op::kBroadcast, Op::kConcatenate, Op::kCopy,
          Op::kDynamicSlice, Op::kDynamicUpdateSlice, Op::kGather, Op::kPad,
          Op::kReshape, Op::kReverse, Op::kScatter, Op::kSlice, Op::kTranspose>(
          x)) {
    return "data_move";
  }
  return KindOf(*x) <= kConvolution ? "arithmetic" : "other";
}

}  // namespace

Json::Value OpcodeNames() {
  Json::Value names;
  for (uint32_t i = 0; i < xla::HloOpcodeCount(); ++i)
    names.append(std::string(xla::HloOpcodeString(static_cast<Op>(i))));
  return names;
}

Json::Value OpcodeCounts(const xla::HloModule& module) {
  std::vector<int> counts(xla::HloOpcodeCount());
  for (const xla::HloComputation* computation : module.computations()) {
    for (const xla::HloInstruction* x : computation->instructions())
      ++counts[static_cast<int>(x->opcode())];
  }
  return JsonArray(counts);
}

Json::Value Graph(const xla::HloModule& module) {
  Json::Value graph;
  Json::Value& nodes = graph["graph_nodes"] = Json::arrayValue;
  Json::Value& links = graph["graph_edge_links"] = Json::arrayValue;
  absl::flat_hash_map<const xla::HloInstruction*, int> numbers;
  for (const xla::HloInstruction* x :
       module.entry_computation()->MakeInstructionPostOrder()) {
    const int number = numbers[x] = nodes.size();
    nodes.append(JsonArray(std::array<Json::Int64, 5>{
        static_cast<int>(x->opcode()), BytesOf(x),
        x->opcode() == Op::kParameter, x->IsConstant(), x->IsRoot()}));
    for (const xla::HloInstruction* operand : x->operands())
      links.append(JsonArray(std::array{numbers[operand], number}));
  }
  return graph;
}

Json::Value FeatureRecord(const xla::HloModule& module) {
  Json::Value record = Graph(module);
  const Json::Value names = OpcodeNames(), counts = OpcodeCounts(module);
  for (Json::ArrayIndex i = 0; i < names.size(); ++i)
    record[names[i].asString()] = counts[i];
  for (const char* group :
       {"arithmetic", "reduction", "data_move", "control_flow", "other"}) {
    record[group] = 0;
  }
  double total_bytes = 0, input_bytes = 0, elementwise = 0;
  std::set<xla::PrimitiveType> types;
  for (const xla::HloComputation* computation : module.computations()) {
    for (const xla::HloInstruction* x : computation->instructions()) {
      record[Group(x)] = record[Group(x)].asInt() + 1;
      total_bytes += BytesOf(x);
      elementwise += x->IsElementwise() && !x->IsConstant();
      if (x->shape().IsArray()) types.insert(x->shape().element_type());
      if (computation->IsEntryComputation() && x->opcode() == Op::kParameter)
        input_bytes += BytesOf(x);
    }
  }
  record["total_bytes"] = static_cast<Json::Int64>(std::min(total_bytes, 9e18));
  record["input_bytes"] = static_cast<Json::Int64>(std::min(input_bytes, 9e18));
  record["output_bytes"] =
      BytesOf(module.entry_computation()->root_instruction());
  record["elemwise_ratio"] = elementwise / module.instruction_count();
  record["mixed_precision"] = types.size() > 1 ? 1 : 0;
  return record;
}

Json::Value ModuleEmbedding(const xla::HloModule& module) {
  return JsonArray(Weights(module).Embed(Within(*module.entry_computation())));
}

Json::Value EmbeddingRecord(const xla::HloModule& module) {
  Json::Value record;
  record["embedding"] = ModuleEmbedding(module);
  const Embeddings embeddings = EmbedInstructions(module);
  for (const xla::HloComputation* computation : module.computations()) {
    const std::string name(computation->name());
    EmbeddingMean mean;
    for (const xla::HloInstruction* x : computation->instructions()) {
      mean.Add(embeddings.at(x), 1);
      record["instruction_embeddings"][name][std::string(x->name())] =
          JsonArray(embeddings.at(x));
    }
    record["computation_embeddings"][name] = JsonArray(mean.Get());
  }
  return record;
}

}  // namespace xla_ml
