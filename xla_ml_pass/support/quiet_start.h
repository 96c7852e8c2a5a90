#ifndef XLA_ML_PASS_SUPPORT_QUIET_START_H_
#define XLA_ML_PASS_SUPPORT_QUIET_START_H_

namespace xla_ml {

// TensorFlow's libraries log about oneDNN and CUDA as they load, before main()
// can set a log level. An executable that links this has its standard error
// muted until main() calls this.
void EndQuietStart();

}  // namespace xla_ml

#endif  // XLA_ML_PASS_SUPPORT_QUIET_START_H_
