#include "xla_ml_pass/frontends/env/observers.h"

#include "absl/status/status_macros.h"
#include "absl/strings/escaping.h"
#include "xla/hlo/ir/hlo_module.h"
#include "xla/service/hlo_cost_analysis.h"
#include "xla_ml_pass/analysis/buffer_assignment.h"
#include "xla_ml_pass/analysis/work.h"
#include "xla_ml_pass/driver/site_list.h"
#include "xla_ml_pass/frontends/env/feature_record.h"

namespace xla_ml {
namespace {

using ValueOr = absl::StatusOr<Json::Value>;
using Module = const xla::HloModule&;

// The schema has a module's scalar features together, from "step" on.
bool IsInVector(const Problem& problem, size_t offset) {
  return offset >= problem.step_offset && offset < problem.site_offset;
}

// Floats as JSON numbers would take most of a step's time.
Json::Value Floats(const Position& position, size_t from, size_t to) {
  return absl::Base64Escape(
      position.observation().bytes().substr(from, to - from));
}

ValueOr Features(Position& position) {
  const Problem& problem = position.problem();
  return Floats(position, problem.step_offset, problem.site_offset);
}

ValueOr ActionsTaken(Position& position) {
  const Problem& problem = position.problem();
  return Floats(position, problem.actions_taken_offset, problem.step_offset);
}

ValueOr Allowed(Position& position) {
  std::string mask;
  for (size_t i = 0; i < position.problem().actions.size(); ++i)
    mask.push_back(position.observation().allows(i));
  return absl::Base64Escape(mask);
}

auto Sites(Level level) {
  return [level](Position& position) -> ValueOr {
    const Problem& problem = position.problem();
    Json::Value sites = Json::arrayValue;
    const auto add = [&](const Visit& visit, const Observation& observation,
                         int) {
      Json::Value& site = sites.append(Json::objectValue);
      site["number"] = visit.number;
      site["key"] = visit.keys->Of(visit.choices[0].site);
      site["description"] = visit.features.description;
      site["choices"] = Json::arrayValue;
      for (const Choice& choice : visit.choices) {
        if (observation.allows(choice.action))
          site["choices"].append(problem.actions[choice.action].name);
      }
      site["features"] = absl::Base64Escape(
          observation.bytes().substr(problem.site_feature_offsets[0]));
    };
    ABSL_RETURN_IF_ERROR(position.ListSites(level, add));
    return sites;
  };
}

auto OfRewritten(std::function<ValueOr(Module)> compute) {
  return [compute](Position& position) -> ValueOr {
    ABSL_ASSIGN_OR_RETURN(const xla::HloModule* module, position.Rewritten());
    return compute(*module);
  };
}

auto OfLowered(std::function<ValueOr(xla::HloModule&)> compute) {
  return [compute](Position& position) -> ValueOr {
    ABSL_ASSIGN_OR_RETURN(const Program* program, position.Lowered());
    return compute(*program->module);
  };
}

ValueOr Text(Module module) { return PrintModule(module, ModuleFormat::kText); }
ValueOr Hash(Module module) { return Fingerprint(module); }
ValueOr Count(Module module) { return Json::Int64{module.instruction_count()}; }

ValueOr Analysed(Module module, bool flops) {
  xla::HloCostAnalysis analysis;
  ABSL_RETURN_IF_ERROR(module.entry_computation()->Accept(&analysis));
  return std::max(flops ? analysis.flop_count() : analysis.bytes_accessed(),
                  0.0f);
}

ValueOr Flops(Module module) { return Analysed(module, true); }
ValueOr BytesAccessed(Module module) { return Analysed(module, false); }

ValueOr Temporaries(xla::HloModule& lowered) {
  ABSL_ASSIGN_OR_RETURN(const int64_t bytes, TemporaryBytes(lowered));
  return Json::Int64{bytes};
}

ValueOr PeakMemory(xla::HloModule& lowered) {
  ABSL_ASSIGN_OR_RETURN(double bytes, TemporaryBytes(lowered));
  const xla::HloComputation* entry = lowered.entry_computation();
  for (const xla::HloInstruction* x : entry->parameter_instructions())
    bytes += Bytes(x->shape());
  const xla::Shape& result = entry->root_instruction()->shape();
  bytes += Bytes(result);
  lowered.input_output_alias_config().ForEachAlias(
      [&](const xla::ShapeIndex& output, const auto&) {
        bytes -= Bytes(xla::ShapeUtil::GetSubshape(result, output));
      });
  return static_cast<Json::Int64>(std::min(bytes, 9e18));
}

ValueOr ProgramHash(Position& position) {
  ABSL_ASSIGN_OR_RETURN(const Program* program, position.Lowered());
  return program->Fingerprint();
}

absl::StatusOr<Measurement> Measure(Position& position) {
  ABSL_ASSIGN_OR_RETURN(const Program* program, position.Lowered());
  return position.benchmark().MeasureOnce(*program);
}

// No gain in time can make up for a wrong result.
ValueOr Runtime(Position& position) {
  ABSL_ASSIGN_OR_RETURN(const Measurement measurement, Measure(position));
  if (!measurement.agreement.mismatch.empty()) {
    return absl::AbortedError(absl::StrCat("the actions changed the result: ",
                                           measurement.agreement.mismatch));
  }
  return position.benchmark().Seconds(measurement);
}

ValueOr Measured(Position& position) {
  ABSL_ASSIGN_OR_RETURN(const Measurement measurement, Measure(position));
  return measurement.ToJson();
}

auto Predicted(Json::Value (*read)(const Prediction&)) {
  return [read](Position& position) -> ValueOr {
    ABSL_ASSIGN_OR_RETURN(const Program* program, position.Lowered());
    ABSL_ASSIGN_OR_RETURN(const Prediction prediction,
                          position.benchmark().Predict(*program, ""));
    return read(prediction);
  };
}

Json::Value Seconds(const Prediction& prediction) { return prediction.secs(); }
Json::Value Whole(const Prediction& prediction) { return prediction.ToJson(); }

}  // namespace

const std::vector<Observer>& Observers() {
  static const auto* const observers = new std::vector<Observer>{
      {"features", "features", "what a policy reads of the module, as a vector",
       Features, true},
      {"features_by_name", "named_features", "the same, by name", Features,
       true},
      {"action_mask", "mask", "1 for each action that is allowed", Allowed,
       true},
      {"actions_taken", "per_action", "how often each action was taken",
       ActionsTaken},
      {"sites", "sites", "the sites at which a policy would be asked, in order",
       Sites(Level::kParts), true},
      {"kernel_sites", "sites", "the same for the order of kernels",
       Sites(Level::kKernels), true},
      {"opcode_counts", "per_opcode", "the instructions of each opcode",
       OfRewritten(OpcodeCounts)},
      {"graph", "graph", "the entry computation", OfRewritten(Graph)},
      {"feature_record", "record", "what `xla-ml features` prints",
       OfRewritten(FeatureRecord)},
      {"embedding", "embedding",
       "its instructions' learned vectors, in the mean by how often each runs",
       OfRewritten(ModuleEmbedding)},
      {"embeddings", "record",
       "that, with each computation's and instruction's",
       OfRewritten(EmbeddingRecord)},
      {"hlo", "text", "the module, before XLA's own passes", OfRewritten(Text)},
      {"hlo_hash", "text", "its hash, in which names do not count",
       OfRewritten(Hash)},
      {"instruction_count", "count", "its instructions", OfRewritten(Count)},
      {"unlowered_flops", "number", "its flops, with each loop's body once",
       OfRewritten(Flops)},
      {"unlowered_bytes_accessed", "number", "its memory traffic, likewise",
       OfRewritten(BytesAccessed)},
      {"xla_flags", "text", "the settings, as XLA_FLAGS takes them",
       [](Position& position) {
         return position.episode().settings.XlaFlags();
       }},
      {"lowered_hlo", "text", "the module after XLA's own passes",
       OfLowered(Text), true},
      {"program_hash", "text", "its hash, with the settings that act later",
       ProgramHash, true},
      {"size", "count", "its instructions", OfLowered(Count), true},
      {"flops", "number", "its flops, with each loop's body once",
       OfLowered(Flops), true},
      {"bytes_accessed", "number", "its memory traffic, likewise",
       OfLowered(BytesAccessed), true},
      {"temporary_bytes", "count", "its temporaries", OfLowered(Temporaries),
       true},
      {"peak_memory", "count", "those, with its arguments and results",
       OfLowered(PeakMemory), true},
      {"predicted_runtime", "number", "the cost model's run time, in seconds",
       Predicted(Seconds), true},
      {"prediction", "record", "what `hlo-opt-ml --predict` prints",
       Predicted(Whole), true},
      {"runtime", "number", "its measured run time, in seconds", Runtime, true,
       false},
      {"measurement", "record", "what `hlo-opt-ml --measure` prints", Measured,
       true, false},
  };
  return *observers;
}

std::vector<std::string> FeatureVectorNames(const Problem& problem) {
  std::vector<std::string> names;
  for (const Schema::Feature& feature : problem.schema.features()) {
    if (IsInVector(problem, feature.offset)) names.push_back(feature.spec.name);
  }
  return names;
}

}  // namespace xla_ml
