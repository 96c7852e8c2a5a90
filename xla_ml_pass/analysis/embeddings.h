#ifndef XLA_ML_PASS_ANALYSIS_EMBEDDINGS_H_
#define XLA_ML_PASS_ANALYSIS_EMBEDDINGS_H_

#include <array>

#include "absl/container/flat_hash_map.h"
#include "xla_ml_pass/support/json.h"

namespace xla {
class HloInstruction;
class HloModule;
}  // namespace xla

namespace xla_ml {

inline constexpr int kEmbeddingSize = 16;
using Embedding = std::array<float, kEmbeddingSize>;
using Embeddings = absl::flat_hash_map<const xla::HloInstruction*, Embedding>;

// A vector for each instruction: the learned ones of its opcode and its type,
// plus part of what flows into it from its operands and from what it calls.
// Policies read these, so a released vocabulary never changes.
Embeddings EmbedInstructions(const xla::HloModule& module);

// What a vocabulary is learned from: [head, relation, tail, count] for the type
// of each opcode, the kinds of its operands, and the opcodes that use it.
Json::Value CountRelations(const xla::HloModule& module);

// A mean in which each vector has its own weight.
class EmbeddingMean {
 public:
  void Add(const Embedding& vector, double weight) {
    for (int i = 0; i < kEmbeddingSize; ++i) sum_[i] += weight * vector[i];
    weight_ += weight;
  }
  Embedding Get() const {
    Embedding mean = {};
    for (int i = 0; i < kEmbeddingSize && weight_ > 0; ++i)
      mean[i] = sum_[i] / weight_;
    return mean;
  }

 private:
  std::array<double, kEmbeddingSize> sum_ = {};
  double weight_ = 0;
};

}  // namespace xla_ml

#endif  // XLA_ML_PASS_ANALYSIS_EMBEDDINGS_H_
