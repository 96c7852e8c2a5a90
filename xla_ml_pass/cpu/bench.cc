#define EIGEN_USE_THREADS

#include "xla_ml_pass/cpu/bench.h"

#include <chrono>
#include <cstring>

#include "absl/status/status_macros.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "tsl/platform/denormal.h"
#include "unsupported/Eigen/CXX11/Tensor"
#include "xla/backends/cpu/nanort/nanort_executable.h"
#include "xla/tsl/platform/env.h"
#include "xla/tsl/platform/threadpool.h"
#include "xla_ml_pass/analysis/census.h"
#include "xla_ml_pass/cpu/arguments.h"
#include "xla_ml_pass/cpu/buffers.h"
#include "xla_ml_pass/cpu/counters.h"
#include "xla_ml_pass/cpu/interpreter.h"
#include "xla_ml_pass/cpu/jitter.h"
#include "xla_ml_pass/cpu/reference.h"
#include "xla_ml_pass/module/module_io.h"
#include "xla_ml_pass/support/limits.h"

namespace xla_ml {
namespace {

using xla::cpu::NanoRtExecutable;

// Temporaries start at one of this many cache lines, so that no lucky or
// unlucky alignment with the arguments decides a ratio.
constexpr size_t kPlacements = 64;
constexpr size_t kCacheLine = 64;
// The precise reference, perturbed arguments, and then jittered sums.
constexpr int kWitnesses = 4;
// Stock XLA's outputs, the plan's, and one witness's.
constexpr int kCopiesOfResults = 3;

struct Compiled {
  std::unique_ptr<NanoRtExecutable> executable;
  Footprint footprint;
};

absl::StatusOr<Compiled> Compile(ModulePtr lowered) {
  Compiled program;
  program.footprint.instructions = lowered->instruction_count();
  const absl::Time start = absl::Now();
  ABSL_ASSIGN_OR_RETURN(auto executable, GenerateCode(std::move(lowered)));
  program.footprint.codegen_secs = absl::ToDoubleSeconds(absl::Now() - start);
  ABSL_ASSIGN_OR_RETURN(program.executable,
                        NanoRtExecutable::Create(std::move(executable)));
  program.footprint.temp_bytes = program.executable->temp_buffer_size();
  return program;
}

// How many of the arrays in `shape` come before `end`.
size_t ArraysBefore(const xla::Shape& shape, const xla::ShapeIndex& end) {
  size_t count = 0;
  xla::ShapeUtil::ForEachSubshape(
      shape, [&](const xla::Shape& part, const xla::ShapeIndex& index) {
        count += part.IsArray() && index < end;
      });
  return count;
}

double ArrayBytes(const xla::Shape& shape) {
  double bytes = 0;
  xla::ShapeUtil::ForEachSubshape(
      shape, [&](const xla::Shape& part, const xla::ShapeIndex&) {
        if (part.IsArray()) bytes += xla::ShapeUtil::ByteSizeOf(part);
      });
  return bytes;
}

absl::Status CheckRoomFor(double bytes) {
  if (bytes <= MostMemoryBytes()) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrFormat("running the module needs %.0f MiB, which is past %s",
                      bytes / (1 << 20), DescribeMemoryLimit()));
}

class CpuBench : public Bench {
 public:
  CpuBench(Loader load, int threads)
      : load_(std::move(load)),
        pool_(tsl::Env::Default(), "bench", threads),
        device_(pool_.AsEigenThreadPool(), threads) {
    run_options_.set_intra_op_thread_pool(&device_);
  }

  absl::Status SetUp(ModulePtr stock, uint64_t seed,
                     const std::string& arguments_folder) {
    was_scheduled_ = stock->has_schedule();
    const absl::Time start = absl::Now();
    ABSL_ASSIGN_OR_RETURN(stock, Lower(std::move(stock)));
    const double lowering_secs = absl::ToDoubleSeconds(absl::Now() - start);
    using Op = xla::HloOpcode;
    if (Census::Take(*stock).Has(Op::kInfeed, Op::kOutfeed, Op::kSend,
                                 Op::kRecv) ||
        stock->config().replica_count() * stock->config().num_partitions() >
            1) {
      return absl::UnimplementedError(
          "cannot run a module that talks to a host or to other devices");
    }
    stock_fingerprint_ = Fingerprint(*stock);
    ABSL_RETURN_IF_ERROR(MakeArrays(*stock));
    std::map<size_t, std::string> given;
    if (!arguments_folder.empty()) {
      ABSL_ASSIGN_OR_RETURN(
          given,
          ReadArguments(arguments_folder, stock->entry_computation_layout()
                                              .ComputeProgramShape()
                                              .parameters()));
    }
    ABSL_ASSIGN_OR_RETURN(stock_, Compile(std::move(stock)));
    stock_.footprint.lowering_secs = lowering_secs;
    return FillArguments(seed, given);
  }

  absl::StatusOr<Measurement> Measure(
      Program program, std::optional<TimerOptions> timer) override {
    Measurement measurement{stock_.footprint, stock_.footprint, {}, {}};
    if (program.Fingerprint() == stock_fingerprint_) {
      if (!timer.has_value()) return measurement;
      timer->budget_secs /= 4;
      ABSL_RETURN_IF_ERROR(Time(stock_, *timer, measurement));
      Timing& timing = measurement.timing;
      timing = {timing.stock_secs, timing.stock_secs, 1, 1, 1, timing.rounds};
      if (timer->counts)
        measurement.counters["optimized"] = measurement.counters["stock"];
      return measurement;
    }

    ABSL_ASSIGN_OR_RETURN(const Compiled plan,
                          Compile(std::move(program.module)));
    measurement.plan = plan.footprint;
    ABSL_RETURN_IF_ERROR(RunAfresh(plan));
    measurement.agreement = Compare(expected_, perturbed_, actual_);
    // These cost a compilation, so they wait until a result is in doubt.
    while (!measurement.agreement.mismatch.empty() && witnesses_ < kWitnesses) {
      ABSL_RETURN_IF_ERROR(AddWitness(witnesses_++));
      measurement.agreement = Compare(expected_, perturbed_, actual_);
    }
    if (timer.has_value())
      ABSL_RETURN_IF_ERROR(Time(plan, *timer, measurement));
    return measurement;
  }

  absl::StatusOr<std::vector<std::string>> Outputs(ModulePtr lowered) override {
    ABSL_ASSIGN_OR_RETURN(const Compiled plan, Compile(std::move(lowered)));
    ABSL_RETURN_IF_ERROR(RunAfresh(plan));
    std::vector<std::string> arrays;
    for (const auto& leaf : xla::ShapeUtil::GetLeafShapes(result_shape_)) {
      if (leaf.shape.IsToken()) continue;
      const auto* data = reinterpret_cast<char*>(actual_[arrays.size()].data());
      const xla::Literal in_rows =
          xla::BorrowingLiteral(data, leaf.shape)
              .Relayout(xla::LayoutUtil::GetDefaultLayoutForShape(leaf.shape));
      arrays.emplace_back(static_cast<const char*>(in_rows.untyped_data()),
                          in_rows.size_bytes());
    }
    return arrays;
  }

  absl::StatusOr<Agreement> CompareWithInterpreter() override {
    ABSL_ASSIGN_OR_RETURN(const ModulePtr module, load_());
    std::vector<Array> interpreted;
    ABSL_RETURN_IF_ERROR(AppendArrays(result_shape_, interpreted));
    ABSL_RETURN_IF_ERROR(Interpret(*module, arguments_, interpreted));
    return Compare(interpreted, {}, actual_);
  }

  absl::Status RunStock() override { return Run(stock_, actual_).status(); }

 private:
  absl::Status Time(const Compiled& plan, const TimerOptions& timer,
                    Measurement& measurement) {
    absl::Status status;
    const auto run_of = [&](const Compiled& side) -> TimedRun {
      return [&](int round) -> std::optional<double> {
        const absl::StatusOr<double> secs = Run(side, actual_, round);
        status.Update(secs.status());
        return secs.ok() ? std::optional(*secs) : std::nullopt;
      };
    };
    const auto timings = TimeInTurns({run_of(stock_), run_of(plan)}, timer);
    if (!timings.has_value()) return status;
    measurement.timing = timings->back();
    if (timer.counts)
      measurement.counters =
          CountPair(run_of(stock_), run_of(plan)).value_or(Json::Value());
    return status;
  }

  absl::Status RunAfresh(const Compiled& plan) {
    // Or an output that the plan fails to write would keep stock XLA's value.
    for (Array& result : actual_)
      std::memset(result.data(), 0xFF, result.bytes());
    return Run(plan, actual_).status();
  }

  absl::Status AddPerturbedRun(const Compiled& program) {
    std::vector<Array> outputs;
    ABSL_RETURN_IF_ERROR(AppendArrays(result_shape_, outputs));
    ABSL_RETURN_IF_ERROR(Run(program, outputs).status());
    perturbed_.push_back(std::move(outputs));
    return absl::OkStatus();
  }

  absl::Status AddRunOf(ModulePtr module) {
    ABSL_ASSIGN_OR_RETURN(module, Lower(std::move(module)));
    ABSL_ASSIGN_OR_RETURN(const Compiled program, Compile(std::move(module)));
    return AddPerturbedRun(program);
  }

  // Adds one more run that shows what rounding does to stock XLA's outputs.
  absl::Status AddWitness(int number) {
    if (number == 1) return AddRunOnPerturbedArguments();
    if (was_scheduled_) return absl::OkStatus();
    ABSL_ASSIGN_OR_RETURN(ModulePtr module, load_());
    if (number > 1) {
      ABSL_RETURN_IF_ERROR(JitterSums(*module, /*seed=*/number - 1));
      return AddRunOf(std::move(module));
    }
    // It may not fit in memory, or have an operation that f64 lacks.
    if (WidenFloats(*module).value_or(false))
      AddRunOf(std::move(module)).IgnoreError();
    return absl::OkStatus();
  }

  absl::Status AddRunOnPerturbedArguments() {
    // The last bit of a narrow float is too much, where a reference says more.
    const bool has_reference = !perturbed_.empty();
    const auto flip = [&] {
      for (Array& argument : arguments_) {
        if (!has_reference || !argument.is_narrow()) argument.Perturb();
      }
    };
    flip();
    const absl::Status status = AddPerturbedRun(stock_);
    flip();
    return status;
  }

  absl::Status MakeArrays(const xla::HloModule& module) {
    const xla::ComputationLayout& layout = module.entry_computation_layout();
    array_bytes_ = kCopiesOfResults * ArrayBytes(layout.result_shape());
    for (int i = 0; i < layout.parameter_count(); ++i)
      array_bytes_ += ArrayBytes(layout.parameter_shape(i));
    ABSL_RETURN_IF_ERROR(CheckRoomFor(array_bytes_));
    std::vector<size_t> first_array;
    for (int i = 0; i < layout.parameter_count(); ++i) {
      first_array.push_back(arguments_.size());
      ABSL_RETURN_IF_ERROR(AppendArrays(layout.parameter_shape(i), arguments_));
    }
    result_shape_ = layout.result_shape();
    for (std::vector<Array>* results : {&expected_, &actual_}) {
      ABSL_RETURN_IF_ERROR(AppendArrays(result_shape_, *results));
    }
    module.input_output_alias_config().ForEachAlias(
        [&](const xla::ShapeIndex& output, const auto& alias) {
          donations_.emplace_back(
              first_array[alias.parameter_number] +
                  ArraysBefore(layout.parameter_shape(alias.parameter_number),
                               alias.parameter_index),
              ArraysBefore(layout.result_shape(), output));
        });
    return absl::OkStatus();
  }

  absl::Status FillArguments(uint64_t seed,
                             const std::map<size_t, std::string>& given) {
    absl::Status status;
    ChooseArguments(arguments_, seed, [&]() -> std::optional<size_t> {
      for (const auto& [index, bytes] : given) {
        std::memcpy(arguments_[index].data(), bytes.data(),
                    std::min(bytes.size(), arguments_[index].bytes()));
      }
      status = Run(stock_, expected_).status();
      return status.ok() ? std::optional(CountNonFinite(expected_))
                         : std::nullopt;
    });
    return status;
  }

  // Returns the seconds that the run took.
  absl::StatusOr<double> Run(const Compiled& program,
                             std::vector<Array>& outputs, int round = 0) {
    const size_t temp_bytes = program.footprint.temp_bytes;
    if (temp_ == nullptr || temp_room_ < temp_bytes) {
      ABSL_RETURN_IF_ERROR(CheckRoomFor(array_bytes_ + temp_bytes));
      temp_ = nullptr;
      ABSL_ASSIGN_OR_RETURN(
          temp_, AllocateBuffer(temp_bytes + kPlacements * kCacheLine));
      temp_room_ = temp_bytes;
    }
    const NanoRtExecutable::PreallocatedTemp temp(
        temp_.get() + round * 23 % kPlacements * kCacheLine, temp_bytes);
    std::vector<NanoRtExecutable::Argument> arguments;
    for (const Array& array : arguments_) {
      arguments.emplace_back(array.data(), array.bytes());
    }
    std::vector<NanoRtExecutable::Result> results;
    for (const Array& array : outputs) {
      results.emplace_back(array.data(), array.bytes());
    }
    // The program reads a donated argument from its result's buffer.
    for (const auto& [argument, result] : donations_) {
      std::memcpy(outputs[result].data(), arguments_[argument].data(),
                  outputs[result].bytes());
    }

    // The pool's threads flush denormals, and JAX's calling thread does too.
    const tsl::port::ScopedFlushDenormal flush;
    const auto start = std::chrono::steady_clock::now();
    const auto done =
        program.executable->Execute(arguments, results, temp, run_options_);
    tsl::BlockUntilReady(done);
    const std::chrono::duration<double> elapsed =
        std::chrono::steady_clock::now() - start;
    if (done.IsError()) return done.GetError();
    return elapsed.count();
  }

  const Loader load_;
  tsl::thread::ThreadPool pool_;
  Eigen::ThreadPoolDevice device_;
  NanoRtExecutable::ExecuteOptions run_options_;
  Compiled stock_;
  std::string stock_fingerprint_;
  bool was_scheduled_ = false;
  double array_bytes_ = 0;
  int witnesses_ = 0;
  xla::Shape result_shape_;
  std::vector<Array> arguments_, expected_, actual_;
  std::vector<std::vector<Array>> perturbed_;
  std::vector<std::pair<size_t, size_t>> donations_;  // Argument, result.
  std::shared_ptr<std::byte> temp_;
  size_t temp_room_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Bench>> Bench::Create(
    Loader load, uint64_t seed, const std::string& arguments_folder) {
  ABSL_ASSIGN_OR_RETURN(ModulePtr stock, load());
  const int threads = stock->config().intra_op_parallelism_threads();
  auto bench = std::make_unique<CpuBench>(
      std::move(load), threads > 0 ? threads : AvailableCores());
  ABSL_RETURN_IF_ERROR(bench->SetUp(std::move(stock), seed, arguments_folder));
  return bench;
}

}  // namespace xla_ml
