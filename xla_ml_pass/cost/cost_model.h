#ifndef XLA_ML_PASS_COST_COST_MODEL_H_
#define XLA_ML_PASS_COST_COST_MODEL_H_

#include <memory>
#include <string>
#include <vector>

#include "xla_ml_pass/cost/kernel_graph.h"

namespace xla_ml {

struct Prediction {
  double stock_secs = 0;
  double speedup = 1;
  // One standard deviation of the error in the speed-up's logarithm.
  double doubt = 0;
  std::vector<double> log_speedups;  // By each network.

  double secs() const { return stock_secs / speedup; }
  Json::Value ToJson() const;
};

// Graph networks that were trained apart. Each prices what every kernel does,
// and how far they disagree is the doubt. docs/formats.md has the file.
class CostModel {
 public:
  // An empty `path` is the model that the build embedded.
  static absl::StatusOr<std::shared_ptr<const CostModel>> Load(
      const std::string& path);

  // The logarithm of the run time, by each network.
  std::vector<double> LogSeconds(const KernelGraph& graph) const;

  Prediction Compare(const std::vector<double>& stock,
                     const std::vector<double>& plan) const;

 private:
  struct Input {
    size_t feature;
    float low, high;  // Of log1p(feature), in training.
  };
  struct Layer {
    std::vector<float> weights;  // A row for each input.
    std::vector<float> biases;
  };
  using Network = std::vector<Layer>;

  static absl::StatusOr<std::shared_ptr<const CostModel>> Parse(
      absl::string_view text);
  absl::Status ReadNetwork(const Json::Value& layers);

  std::vector<Input> inputs_;
  std::vector<size_t> amounts_;
  std::vector<Network> networks_;
  double least_doubt_ = 0;
  double doubt_factor_ = 1;
};

// Predicts any number of plans for one module, as a Bench measures them.
class Predictor {
 public:
  Predictor(std::shared_ptr<const CostModel> model, const xla::HloModule& stock)
      : model_(std::move(model)),
        stock_(model_->LogSeconds(KernelGraph::Of(stock))) {}

  // Both modules are lowered. Stock XLA's own program scores exactly 1.
  Prediction Predict(const xla::HloModule& lowered) const {
    return model_->Compare(stock_,
                           model_->LogSeconds(KernelGraph::Of(lowered)));
  }

 private:
  std::shared_ptr<const CostModel> model_;
  std::vector<double> stock_;
};

}  // namespace xla_ml

#endif  // XLA_ML_PASS_COST_COST_MODEL_H_
