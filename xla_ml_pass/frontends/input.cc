#include "xla_ml_pass/frontends/input.h"

#include "absl/status/status_macros.h"
#include "xla/debug_options_flags.h"
#include "xla/hlo/ir/hlo_module.h"
#include "xla_ml_pass/cpu/loop_profile.h"

namespace xla_ml {

Input::Input(ModuleSource source, int threads, std::string arguments,
             uint64_t seed, const xla::DebugOptions* flags)
    : source_(std::move(source)),
      threads_(threads),
      arguments_(std::move(arguments)),
      seed_(seed),
      flags_(std::make_unique<xla::DebugOptions>(
          flags ? *flags : xla::DefaultDebugOptionsIgnoringFlags())) {}

Input::~Input() = default;

bool Input::Is(const ModuleSource& source, int threads,
               const std::string& arguments) const {
  return source.name == source_.name && source.bytes == source_.bytes &&
         threads == threads_ && arguments == arguments_;
}

absl::StatusOr<ModulePtr> Input::Load(const xla::DebugOptions* flags) const {
  return LoadModule(source_, flags ? *flags : *flags_, threads_);
}

absl::StatusOr<int> Input::Profile(xla::HloModule& module) const {
  return ProfileLoops(module, seed_, arguments_);
}

absl::StatusOr<Bench*> Input::GetBench() {
  if (bench_ == nullptr) {
    ABSL_ASSIGN_OR_RETURN(
        bench_, Bench::Create([this] { return Load(); }, seed_, arguments_));
  }
  return bench_.get();
}

absl::StatusOr<Prediction> Input::Predict(const Program& program,
                                          const std::string& cost_model,
                                          bool is_profiled) {
  if (!predictor_.has_value() || cost_model != cost_model_) {
    ABSL_ASSIGN_OR_RETURN(const auto model, CostModel::Load(cost_model));
    ABSL_ASSIGN_OR_RETURN(ModulePtr stock, Load());
    if (is_profiled) ABSL_RETURN_IF_ERROR(Profile(*stock).status());
    ABSL_ASSIGN_OR_RETURN(stock, Lower(std::move(stock)));
    predictor_.emplace(model, *stock);
    cost_model_ = cost_model;
  }
  return predictor_->Predict(*program.module);
}

}  // namespace xla_ml
