#ifndef XLA_ML_PASS_FRONTENDS_ENV_FEATURE_RECORD_H_
#define XLA_ML_PASS_FRONTENDS_ENV_FEATURE_RECORD_H_

#include "xla_ml_pass/support/json.h"

namespace xla {
class HloModule;
}

namespace xla_ml {

// XLA's names for its opcodes. Counts and graphs number them in this order.
Json::Value OpcodeNames();

// Over all computations.
Json::Value OpcodeCounts(const xla::HloModule& module);

// The entry computation: "graph_nodes" and "graph_edge_links".
Json::Value Graph(const xla::HloModule& module);

// Those, with totals, as docs/formats.md has it; without "source_file".
Json::Value FeatureRecord(const xla::HloModule& module);

// "embedding", for the module; "computation_embeddings", by name; and
// "instruction_embeddings", by computation and then by name.
Json::Value EmbeddingRecord(const xla::HloModule& module);

// The first of those alone.
Json::Value ModuleEmbedding(const xla::HloModule& module);

}  // namespace xla_ml

#endif  // XLA_ML_PASS_FRONTENDS_ENV_FEATURE_RECORD_H_
