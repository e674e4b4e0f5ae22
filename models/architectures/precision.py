"""The floating-point precision of training."""

import torch

# Without hardware support, bfloat16 is slower than float32.
HAS_BF16 = torch.cpu._is_avx512_bf16_supported()
COMPUTE_DTYPE = torch.bfloat16 if HAS_BF16 else torch.float32
