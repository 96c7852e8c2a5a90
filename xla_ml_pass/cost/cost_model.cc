#include "xla_ml_pass/cost/cost_model.h"

#include <cmath>

#include "absl/algorithm/container.h"
#include "absl/status/status_macros.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "xla_ml_pass/cost/kernel_work.h"
#include "xla_ml_pass/support/files.h"
#include "xla_ml_pass/support/text.h"

namespace xla_ml {

extern const char kShippedCostModel[];

namespace {

constexpr int kCostModelVersion = 1;
// What a call costs before any kernel runs.
constexpr double kCallNanos = 100;

using Matrix = std::vector<float>;  // A row for each node.

absl::Status Damaged(absl::string_view what) {
  return absl::InvalidArgumentError(
      absl::StrCat("it is damaged, or no cost model (", what,
                   "); `xla-ml cost-model` trains one"));
}

template <typename Names>
absl::StatusOr<size_t> IndexOf(const Names& names, const Json::Value& name) {
  if (!name.isString()) return Damaged("a name is missing");
  const auto found = absl::c_find(names, name.asString());
  if (found != std::end(names)) return found - std::begin(names);
  return absl::FailedPreconditionError(absl::StrCat(
      "it reads '", name.asString(),
      "', which this compiler lacks; use the release that trained it"));
}

bool ReadFloats(const Json::Value& text, std::vector<float>& values) {
  std::string bytes;
  if (!text.isString() || !absl::Base64Unescape(text.asString(), &bytes) ||
      bytes.empty() || bytes.size() % sizeof(float)) {
    return false;
  }
  values.resize(bytes.size() / sizeof(float));
  std::memcpy(values.data(), bytes.data(), bytes.size());
  return absl::c_all_of(values, [](float x) { return std::isfinite(x); });
}

Matrix Dense(const Matrix& in, const std::vector<float>& weights,
             const std::vector<float>& biases) {
  const size_t units = biases.size(), inputs = weights.size() / units;
  Matrix out(in.size() / inputs * units);
  for (size_t node = 0; node * inputs < in.size(); ++node) {
    float* __restrict row = &out[node * units];
    std::copy(biases.begin(), biases.end(), row);
    for (size_t i = 0; i < inputs; ++i) {
      const float x = in[node * inputs + i];
      if (x == 0) continue;
      for (size_t j = 0; j < units; ++j) row[j] += x * weights[i * units + j];
    }
  }
  return out;
}

// Each node's state, then the mean of its producers', then of its consumers'.
Matrix WithNeighbours(const Matrix& state, size_t units,
                      const std::vector<int32_t>& edges) {
  Matrix out(3 * state.size());
  for (size_t i = 0; i < state.size(); ++i)
    out[i / units * 3 * units + i % units] = state[i];
  for (const size_t side : {0, 1}) {
    std::vector<float> degrees(state.size() / units);
    for (size_t e = 0; e < edges.size(); e += 2) ++degrees[edges[e + 1 - side]];
    for (size_t e = 0; e < edges.size(); e += 2) {
      const size_t from = edges[e + side], to = edges[e + 1 - side];
      for (size_t j = 0; j < units; ++j) {
        out[(3 * to + 1 + side) * units + j] +=
            state[from * units + j] / degrees[to];
      }
    }
  }
  return out;
}

}  // namespace

Json::Value Prediction::ToJson() const {
  Json::Value json;
  json["speedup"] = speedup;
  json["speedup_interval"].append(speedup * std::exp(-2 * doubt));
  json["speedup_interval"].append(speedup * std::exp(2 * doubt));
  json["doubt"] = doubt;
  json["log_speedups"] = JsonArray(log_speedups);
  json["stock"]["time_secs"] = stock_secs;
  json["optimized"]["time_secs"] = secs();
  return json;
}

absl::StatusOr<std::shared_ptr<const CostModel>> CostModel::Load(
    const std::string& path) {
  if (path.empty()) {
    static const auto* const shipped = new auto(Parse(kShippedCostModel));
    return *shipped;
  }
  ABSL_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path));
  const auto model = Parse(CleanText(bytes));
  if (!model.ok()) return WithContext(path, model.status());
  return model;
}

absl::StatusOr<std::shared_ptr<const CostModel>> CostModel::Parse(
    absl::string_view text) {
  ABSL_ASSIGN_OR_RETURN(const Json::Value json, ParseJson(text));
  ABSL_RETURN_IF_ERROR(CheckFormatVersion(json, kCostModelVersion));
  for (const char* key : {"features", "amounts", "networks"}) {
    if (!json[key].isArray() || json[key].empty())
      return Damaged(absl::StrCat("it has no ", key));
  }
  auto model = std::make_shared<CostModel>();
  for (const Json::Value& entry : json["features"]) {
    if (!entry.isArray() || !entry[1].isDouble() || !entry[2].isDouble() ||
        entry[1].asFloat() >= entry[2].asFloat()) {
      return Damaged("a feature has no range");
    }
    ABSL_ASSIGN_OR_RETURN(const size_t feature,
                          IndexOf(KernelGraph::FeatureNames(), entry[0]));
    model->inputs_.push_back({feature, entry[1].asFloat(), entry[2].asFloat()});
  }
  for (const Json::Value& name : json["amounts"]) {
    ABSL_ASSIGN_OR_RETURN(model->amounts_.emplace_back(),
                          IndexOf(kAmountNames, name));
  }
  for (const Json::Value& layers : json["networks"])
    ABSL_RETURN_IF_ERROR(model->ReadNetwork(layers));
  if (!json["least_doubt"].isDouble() || !json["doubt_factor"].isDouble())
    return Damaged("it has no doubt");
  model->least_doubt_ = json["least_doubt"].asDouble();
  model->doubt_factor_ = json["doubt_factor"].asDouble();
  return model;
}

absl::Status CostModel::ReadNetwork(const Json::Value& layers) {
  if (!layers.isArray() || layers.size() < 2)
    return Damaged("a network has no layers");
  Network& network = networks_.emplace_back(layers.size());
  for (Json::ArrayIndex i = 0; i < layers.size(); ++i) {
    Layer& layer = network[i];
    if (!layers[i].isObject() ||
        !ReadFloats(layers[i]["weights"], layer.weights) ||
        !ReadFloats(layers[i]["biases"], layer.biases)) {
      return Damaged("a layer cannot be read");
    }
    const size_t units = network[0].biases.size();
    const bool is_last = i + 1 == layers.size();
    const size_t inputs = i == 0 ? inputs_.size() : is_last ? units : 3 * units;
    const size_t outputs = is_last ? amounts_.size() : units;
    if (layer.biases.size() != outputs ||
        layer.weights.size() != inputs * outputs) {
      return Damaged("its layers do not fit each other");
    }
  }
  return absl::OkStatus();
}

std::vector<double> CostModel::LogSeconds(const KernelGraph& graph) const {
  const size_t nodes = graph.amounts.size() / kNumAmounts;
  const size_t features = KernelGraph::FeatureNames().size();
  Matrix scaled;
  for (size_t node = 0; node < nodes; ++node) {
    for (const auto& [feature, low, high] : inputs_) {
      const float x = std::log1p(graph.features[node * features + feature]);
      scaled.push_back(std::clamp((x - low) / (high - low), 0.0f, 1.0f));
    }
  }
  std::vector<double> times;
  for (const Network& network : networks_) {
    Matrix state = Dense(scaled, network[0].weights, network[0].biases);
    for (float& x : state) x = std::max(x, 0.0f);
    for (size_t i = 1; i + 1 < network.size(); ++i) {
      const Layer& layer = network[i];
      const Matrix update =
          Dense(WithNeighbours(state, layer.biases.size(), graph.edges),
                layer.weights, layer.biases);
      for (size_t j = 0; j < state.size(); ++j)
        state[j] += std::max(update[j], 0.0f);
    }
    const Matrix prices =
        Dense(state, network.back().weights, network.back().biases);
    double nanos = kCallNanos;
    for (size_t i = 0; i < prices.size(); ++i) {
      const size_t node = i / amounts_.size(), j = i % amounts_.size();
      nanos += graph.amounts[node * kNumAmounts + amounts_[j]] *
               std::exp(std::clamp<double>(prices[i], -20, 20));
    }
    times.push_back(std::log(1e-9 * nanos));
  }
  return times;
}

Prediction CostModel::Compare(const std::vector<double>& stock,
                              const std::vector<double>& plan) const {
  const double count = stock.size();
  std::vector<double> gains;
  double stock_mean = 0, gain = 0, variance = 0;
  for (size_t i = 0; i < stock.size(); ++i) {
    stock_mean += stock[i] / count;
    gain += gains.emplace_back(stock[i] - plan[i]) / count;
  }
  for (double own : gains) variance += std::pow(own - gain, 2) / count;
  const double doubt =
      stock == plan ? 0 : least_doubt_ + doubt_factor_ * std::sqrt(variance);
  return {std::exp(stock_mean), std::exp(gain), doubt, std::move(gains)};
}

}  // namespace xla_ml
