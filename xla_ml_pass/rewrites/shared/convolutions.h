#ifndef XLA_ML_PASS_REWRITES_SHARED_CONVOLUTIONS_H_
#define XLA_ML_PASS_REWRITES_SHARED_CONVOLUTIONS_H_

#include "xla_ml_pass/rewrites/shared/products.h"

namespace xla_ml {

// Whether it is a convolution that computes in the one type of its operands.
bool IsPlainConvolution(const Instruction* x);

// Whether each output channel is a sum over all input channels, or over its
// own.
bool IsSumOfShifts(const Instruction* convolution);

// Of each sum.
int64_t Terms(const Instruction* convolution);

// In a buffer, dilated too, and in the working type.
Instruction* PaddedInput(Instruction* convolution);

// Each operand's axes and the result's, in the order of XLA's libraries.
struct ConvolutionAxes {
  explicit ConvolutionAxes(const Instruction* convolution);

  Dims input, result;  // The batch, the spatial ones, the channels.
  Dims kernel;         // The spatial ones, the input's channels, the result's.
};

}  // namespace xla_ml

#endif  // XLA_ML_PASS_REWRITES_SHARED_CONVOLUTIONS_H_
