#include <dlfcn.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <random>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "tensorflow/cc/saved_model/loader.h"
#include "xla_ml_pass/policy/binding.h"
#include "xla_ml_pass/policy/runner.h"
#include "xla_ml_pass/policy/training_log.h"
#include "xla_ml_pass/support/files.h"

namespace xla_ml {
namespace {

// XLA's library lacks the kernels that run a SavedModel. They are in a larger
// one, which lies beside it only where it is TensorFlow's own copy.
absl::Status LoadKernels() {
  Dl_info xla;
  dladdr(reinterpret_cast<void*>(tensorflow::MaybeSavedModelDirectory), &xla);
  const auto kernels = std::filesystem::canonical(xla.dli_fname)
                           .replace_filename("libtensorflow_cc.so.2");
  if (dlopen(kernels.c_str(), RTLD_LAZY)) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "running it needs TensorFlow, from the extra xla-ml[tensorflow]. Install "
      "that, and start the command hlo-opt-ml, or put TensorFlow's folder on "
      "LD_LIBRARY_PATH (",
      dlerror(), ")"));
}

std::string TypeName(tensorflow::DataType type) {
  if (type == tensorflow::DT_INT64) return "int64_t";
  return tensorflow::DataTypeString(type);
}

// The tensor of the output that output_spec.json lists at `index`.
absl::StatusOr<std::string> OutputTensor(const Json::Value& output_spec,
                                         int index) {
  const Json::Value& entry = output_spec[index];
  if (!entry.isObject() || !entry["tensor_spec"].isObject() ||
      !entry["tensor_spec"]["name"].isString() ||
      !entry["tensor_spec"]["port"].isInt()) {
    return absl::InvalidArgumentError(
        "each entry of output_spec.json needs a tensor_spec with a name and a "
        "port");
  }
  return absl::StrCat(entry["tensor_spec"]["name"].asString(), ":",
                      entry["tensor_spec"]["port"].asInt());
}

class SavedModelRunner : public Runner {
 public:
  SavedModelRunner(const Schema& schema, uint64_t seed)
      : num_actions_(schema.actions().size()), random_(seed) {}

  absl::Status Load(const Schema& schema, const std::string& folder) {
    if (!tensorflow::MaybeSavedModelDirectory(folder)) {
      return absl::NotFoundError(
          "there is no SavedModel here; name a saved_policy or "
          "saved_collect_policy folder");
    }
    ABSL_ASSIGN_OR_RETURN(const Json::Value policy_spec,
                          ReadJsonFile(folder + "/policy_spec.json"));
    ABSL_RETURN_IF_ERROR(ChooseOutput(folder));
    ABSL_RETURN_IF_ERROR(LoadKernels());
    tensorflow::SessionOptions options;
    options.config.set_inter_op_parallelism_threads(-1);  // The caller's.
    options.config.set_intra_op_parallelism_threads(1);
    (*options.config.mutable_device_count())["GPU"] = 0;
    ABSL_RETURN_IF_ERROR(
        tensorflow::LoadSavedModel(options, {}, folder, {"serve"}, &model_));
    const auto signature = model_.GetSignatures().find("action");
    if (signature == model_.GetSignatures().end()) {
      return absl::InvalidArgumentError("the model has no 'action' signature");
    }

    std::vector<TensorSpec> specs;
    for (const auto& [name, info] : signature->second.inputs()) {
      tensorflow::TensorShape shape;
      for (const auto& dimension : info.tensor_shape().dim()) {
        // An open dimension is the batch.
        shape.AddDim(dimension.size() < 0 ? 1 : dimension.size());
      }
      tensorflow::Tensor tensor(info.dtype(), shape);
      std::memset(tensor.data(), 0, tensor.TotalBytes());
      specs.push_back({name, TypeName(info.dtype()), shape.num_elements()});
      buffers_.push_back(static_cast<char*>(tensor.data()));
      feeds_.emplace_back(info.name(), std::move(tensor));
    }
    ABSL_ASSIGN_OR_RETURN(binding_,
                          Binding::Create(schema, policy_spec, specs));
    return absl::OkStatus();
  }

  absl::StatusOr<Decision> Decide(const Observation& observation) override {
    binding_.Fill(observation, buffers_);
    std::vector<tensorflow::Tensor> outputs;
    ABSL_RETURN_IF_ERROR(
        model_.GetSession()->Run(feeds_, {output_}, {}, &outputs));
    const tensorflow::Tensor& output = outputs[0];
    const int64_t elements = samples_ ? binding_.actions().size() : 1;
    if (output.NumElements() != elements ||
        output.dtype() !=
            (samples_ ? tensorflow::DT_FLOAT : tensorflow::DT_INT64)) {
      return absl::InvalidArgumentError(
          "the policy must give one int64 action, and for sampling one float "
          "logit for each action in its policy_spec.json");
    }
    if (samples_) return Sample(output.flat<float>().data(), observation);
    ABSL_ASSIGN_OR_RETURN(const int action,
                          binding_.ToSchemaAction(output.flat<int64_t>()(0)));
    return Decision{action, {}};
  }

  void Seed(uint64_t seed) override { random_.seed(seed); }

  PolicyTraits traits() const override { return binding_.traits(); }

 private:
  absl::Status ChooseOutput(const std::string& folder) {
    ABSL_ASSIGN_OR_RETURN(const Json::Value outputs,
                          ReadJsonFile(folder + "/output_spec.json"));
    if (!outputs.isArray()) {
      return absl::InvalidArgumentError("output_spec.json must hold a list");
    }
    ABSL_ASSIGN_OR_RETURN(output_, OutputTensor(outputs, 0));
    for (int i = 1; i < static_cast<int>(outputs.size()); ++i) {
      ABSL_ASSIGN_OR_RETURN(const std::string tensor, OutputTensor(outputs, i));
      if (outputs[i]["logging_name"] == "CategoricalProjectionNetwork_logits") {
        output_ = tensor;
        samples_ = true;
      }
    }
    return absl::OkStatus();
  }

  // Drawn here and not in the model, whose random state a seed cannot reach.
  Decision Sample(const float* model_logits, const Observation& observation) {
    Decision decision{0, std::vector<float>(num_actions_, kImpossibleLogit)};
    double best = -HUGE_VAL;
    for (int action : binding_.actions()) {
      const float logit = *model_logits++;
      if (!observation.allows(action)) continue;
      decision.logits[action] = logit;
      // With Gumbel noise, the largest logit is a sample of the softmax.
      const double uniform = ((random_() >> 11) + 0.5) * 0x1p-53;
      const double noisy = logit - std::log(-std::log(uniform));
      if (noisy > best) {
        best = noisy;
        decision.action = action;
      }
    }
    return decision;
  }

  const int num_actions_;
  std::mt19937_64 random_;
  tensorflow::SavedModelBundleLite model_;
  Binding binding_;
  std::vector<std::pair<std::string, tensorflow::Tensor>> feeds_;
  std::vector<char*> buffers_;
  std::string output_;
  bool samples_ = false;
};

}  // namespace

RunnerOr MakeSavedModelRunner(const Schema& schema, const std::string& folder,
                              uint64_t seed) {
  auto runner = std::make_unique<SavedModelRunner>(schema, seed);
  ABSL_RETURN_IF_ERROR(WithContext(absl::StrCat("policy ", folder),
                                   runner->Load(schema, folder)));
  return runner;
}

}  // namespace xla_ml
