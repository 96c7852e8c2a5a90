// A TensorFlow op that runs an HLO module under a plan's settings. TensorFlow's
// own XLA ops take their flags from XLA_FLAGS alone, once for the process.

#define EIGEN_USE_THREADS
// TensorFlow's variables are built on types that it has deprecated itself.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

#include <list>
#include <map>
#include <set>

#include "absl/status/status_macros.h"
#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/op_kernel.h"
#include "tensorflow/core/framework/resource_mgr.h"
#include "tensorflow/core/framework/resource_var.h"
#include "tensorflow/core/framework/shape_inference.h"
#include "tsl/platform/denormal.h"
#include "xla/backends/cpu/nanort/nanort_executable.h"
#include "xla/debug_options_flags.h"
#include "xla/hlo/ir/hlo_module.h"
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
// whose debug options replace XLA's defaults. An argument can be a variable.
// A result that the module aliases to one is its new value, and is not among
// the op's results.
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
    module->input_output_alias_config().ForEachAlias(
        [&](const xla::ShapeIndex& result, const auto& alias) {
          assigned_[result.empty() ? 0 : result[0]] = alias.parameter_number;
        });
    for (const auto& [result, input] : assigned_) {
      if (input >= context.num_inputs() ||
          context.input_type(input) != tf::DT_RESOURCE) {
        return absl::InvalidArgumentError("it overwrites a constant tensor");
      }
    }
    ABSL_ASSIGN_OR_RETURN(module, Lower(std::move(module)));
    ABSL_ASSIGN_OR_RETURN(auto code, GenerateCode(std::move(module)));
    ABSL_ASSIGN_OR_RETURN(executable_,
                          NanoRtExecutable::Create(std::move(code)));
    return absl::OkStatus();
  }

  absl::Status Run(tf::OpKernelContext& context) const {
    const int count = context.num_inputs();
    std::vector<tf::core::RefCountPtr<tf::Var>> variables(count);
    std::set<tf::mutex*> mutexes;  // In one order for all threads.
    for (int i = 0; i < count; ++i) {
      if (context.input_dtype(i) != tf::DT_RESOURCE) continue;
      ABSL_RETURN_IF_ERROR(tf::LookupResource(
          &context, context.input(i).scalar<tf::ResourceHandle>()(),
          &variables[i]));
      mutexes.insert(variables[i]->mu());
    }
    std::list<tf::mutex_lock> locks;
    for (tf::mutex* mutex : mutexes) locks.emplace_back(*mutex);

    std::vector<tf::Tensor> inputs;
    for (int i = 0; i < count; ++i) {
      if (variables[i] && !variables[i]->is_initialized)
        return absl::FailedPreconditionError("a variable has no value yet");
      inputs.push_back(variables[i] ? *variables[i]->tensor()
                                    : context.input(i));
      // A slice can start anywhere, and XLA's kernels assume aligned arrays.
      if (!inputs[i].IsAligned())
        ABSL_RETURN_IF_ERROR(Copy(context, inputs[i]));
    }
    // A variable is updated in place, unless another tensor shares its buffer.
    for (const auto& [result, i] : assigned_) {
      tf::Tensor& value = *variables[i]->tensor();
      value = tf::Tensor();
      const absl::Status status = inputs[i].RefCountIsOne()
                                      ? absl::OkStatus()
                                      : Copy(context, inputs[i]);
      value = inputs[i];
      ABSL_RETURN_IF_ERROR(status);
    }
    std::vector<NanoRtExecutable::Argument> arguments;
    for (const tf::Tensor& input : inputs)
      arguments.emplace_back(Bytes(input), input.TotalBytes());
    std::vector<NanoRtExecutable::Result> results;
    for (size_t next = 0; results.size() < shapes_.size() + assigned_.size();) {
      tf::Tensor* result;
      if (const auto found = assigned_.find(results.size());
          found != assigned_.end()) {
        result = &inputs[found->second];
      } else {
        ABSL_RETURN_IF_ERROR(
            context.allocate_output(next, shapes_[next], &result));
        ++next;
      }
      results.emplace_back(Bytes(*result), result->TotalBytes());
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

  static absl::Status Copy(tf::OpKernelContext& context, tf::Tensor& tensor) {
    tf::Tensor copy;
    ABSL_RETURN_IF_ERROR(
        context.allocate_temp(tensor.dtype(), tensor.shape(), &copy));
    std::copy_n(Bytes(tensor), tensor.TotalBytes(), Bytes(copy));
    tensor = std::move(copy);
    return absl::OkStatus();
  }

  static std::byte* Bytes(const tf::Tensor& tensor) {
    return static_cast<std::byte*>(tensor.data());
  }

  std::vector<tf::TensorShape> shapes_;
  std::map<size_t, int> assigned_;  // From a result to its variable's input.
  std::unique_ptr<NanoRtExecutable> executable_;
};

REGISTER_KERNEL_BUILDER(Name("XlaMlRun").Device(tf::DEVICE_CPU), RunOp);

}  // namespace
}  // namespace xla_ml
