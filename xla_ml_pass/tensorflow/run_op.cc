// A TensorFlow op that runs an HLO module under a plan's settings. TensorFlow's
// own XLA ops take their flags from XLA_FLAGS alone, once for the process.

#define EIGEN_USE_THREADS

#include "absl/status/status_macros.h"
#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/op_kernel.h"
#include "tensorflow/core/framework/shape_inference.h"
#include "tsl/platform/denormal.h"
#include "xla/backends/cpu/nanort/nanort_executable.h"
#include "xla/debug_options_flags.h"
#include "xla/pjrt/proto/compile_options.pb.h"
#include "xla_ml_pass/cpu/lowering.h"
#include "xla_ml_pass/module/module_io.h"
#include "xla_ml_pass/support/files.h"

namespace xla_ml {
namespace {

namespace tf = tensorflow;
using xla::cpu::NanoRtExecutable;

absl::Status InferShapes(tf::shape_inference::InferenceContext* context) {
  std::vector<tf::PartialTensorShape> shapes;
  ABSL_RETURN_IF_ERROR(context->GetAttr("shapes", &shapes));
  if (static_cast<int>(shapes.size()) != context->num_outputs()) {
    return absl::InvalidArgumentError("expected a shape for each result");
  }
  for (size_t i = 0; i < shapes.size(); ++i) {
    tf::shape_inference::ShapeHandle shape;
    ABSL_RETURN_IF_ERROR(
        context->MakeShapeFromPartialTensorShape(shapes[i], &shape));
    context->set_output(i, shape);
  }
  return absl::OkStatus();
}

// `module` is an HloModuleProto, and `compile_options` a CompileOptionsProto
// whose debug options replace XLA's defaults. It is stateful because a module
// can draw random numbers.
REGISTER_OP("XlaMlRun")
    .Input("arguments: argument_types")
    .Output("results: result_types")
    .Attr("module: string")
    .Attr("compile_options: string")
    .Attr("argument_types: list(type) >= 0")
    .Attr("result_types: list(type) >= 0")
    .Attr("shapes: list(shape) >= 0")
    .SetIsStateful()
    .SetShapeFn(InferShapes);

class RunOp : public tf::OpKernel {
 public:
  explicit RunOp(tf::OpKernelConstruction* context) : OpKernel(context) {
    // The Python side falls back on these words.
    OP_REQUIRES_OK(context,
                   WithContext("XlaMlRun cannot compile", Compile(*context)));
  }

  void Compute(tf::OpKernelContext* context) override {
    OP_REQUIRES_OK(context, Run(*context));
  }

 private:
  absl::Status Compile(tf::OpKernelConstruction& context) {
    ModuleSource source{name(), "", ModuleFormat::kBinaryProto};
    std::string serialized;
    ABSL_RETURN_IF_ERROR(context.GetAttr("module", &source.bytes));
    ABSL_RETURN_IF_ERROR(context.GetAttr("compile_options", &serialized));
    ABSL_RETURN_IF_ERROR(context.GetAttr("shapes", &shapes_));
    xla::CompileOptionsProto options;
    if (!options.ParseFromString(serialized)) {
      return absl::InvalidArgumentError("compile_options is damaged");
    }
    ABSL_ASSIGN_OR_RETURN(
        ModulePtr module,
        LoadModule(
            source,
            serialized.empty()
                ? xla::GetDebugOptionsFromFlags()
                : options.executable_build_options().debug_options(),
            context.device()->tensorflow_cpu_worker_threads()->num_threads));
    // TensorFlow's tensors are not ours to overwrite.
    module->input_output_alias_config() =
        xla::HloInputOutputAliasConfig(module->result_shape());
    ABSL_ASSIGN_OR_RETURN(module, Lower(std::move(module)));
    ABSL_ASSIGN_OR_RETURN(auto code, GenerateCode(std::move(module)));
    ABSL_ASSIGN_OR_RETURN(executable_,
                          NanoRtExecutable::Create(std::move(code)));
    return absl::OkStatus();
  }

  absl::Status Run(tf::OpKernelContext& context) const {
    std::vector<tf::Tensor> inputs;
    std::vector<NanoRtExecutable::Argument> arguments;
    for (int i = 0; i < context.num_inputs(); ++i) {
      tf::Tensor& input = inputs.emplace_back(context.input(i));
      // A slice can start anywhere, and XLA's kernels assume aligned arrays.
      if (!input.IsAligned()) {
        ABSL_RETURN_IF_ERROR(context.allocate_temp(
            input.dtype(), context.input(i).shape(), &input));
        std::memcpy(input.data(), context.input(i).data(), input.TotalBytes());
      }
      arguments.emplace_back(Bytes(input), input.TotalBytes());
    }
    std::vector<NanoRtExecutable::Result> results;
    for (size_t i = 0; i < shapes_.size(); ++i) {
      tf::Tensor* output;
      ABSL_RETURN_IF_ERROR(context.allocate_output(i, shapes_[i], &output));
      results.emplace_back(Bytes(*output), output->TotalBytes());
    }
    tf::Tensor temp;
    const int64_t temp_bytes = executable_->temp_buffer_size();
    ABSL_RETURN_IF_ERROR(
        context.allocate_temp(tf::DT_UINT8, {temp_bytes}, &temp));

    NanoRtExecutable::ExecuteOptions options;
    options.set_intra_op_thread_pool(&context.eigen_cpu_device());
    const tsl::port::ScopedFlushDenormal flush;
    const auto done = executable_->Execute(
        arguments, results,
        NanoRtExecutable::PreallocatedTemp(Bytes(temp), temp_bytes), options);
    tsl::BlockUntilReady(done);
    return done.IsError() ? done.GetError() : absl::OkStatus();
  }

  static std::byte* Bytes(const tf::Tensor& tensor) {
    return static_cast<std::byte*>(tensor.data());
  }

  std::vector<tf::TensorShape> shapes_;
  std::unique_ptr<NanoRtExecutable> executable_;
};

REGISTER_KERNEL_BUILDER(Name("XlaMlRun").Device(tf::DEVICE_CPU), RunOp);

}  // namespace
}  // namespace xla_ml
