op: remap_ce
doc: The operand, unchanged, in another layout.
inputs: [x]
attributes:
  fwd_grain_size: { type: int, doc: The result is divided among the tiles at multiples of this many elements. }
  bwd_grain_size: { type: int, doc: "The same for the gradient, where 0 stands for `fwd_grain_size`." }
  fwd_clone_layout: { type: int, doc: "Unless 0, the result has the operand's layout, whatever the grain and the staging." }
  bwd_clone_layout: { type: int, doc: The same for the gradient. }
  fwd_after_matmul: { type: int, doc: "Unless 0, the operand is staged through a temporary that groups its last axis." }
  bwd_after_matmul: { type: int, doc: The same for the gradient. }
  debug_str: { type: text, default: remap, doc: A label for whoever reads the program. }
  is_gradient: { type: bool, default: false, doc: "Whether it remaps a gradient, which is never done in place." }
  staging_grain:
    type: size
    default: max([b for b in [4, 8, 16] if b == 4 or product(shape(x)[-1:]) % b == 0])
    doc: The length of the temporary's groups.
require:
  - { that: dtype(x) == f32 or dtype(x) == f16, otherwise: it works on f32 and f16 }
  - that: fwd_clone_layout != 0 or fwd_grain_size > 0
    otherwise: "`fwd_grain_size` must be positive, unless the layout is cloned"
  - { that: bwd_clone_layout != 0 or bwd_grain_size >= 0, otherwise: "`bwd_grain_size` can't be negative" }
  - that: >-
      fwd_clone_layout != 0 or fwd_after_matmul == 0
      or (rank(x) >= 2 and staging_grain > 0 and shape(x)[-1] % staging_grain == 0)
    otherwise: staging after a matmul needs a rank of at least 2, and a last axis that is a multiple of 4
body: cast(x, to=dtype(x))
gradient:
  x: |
    grain = if bwd_grain_size == 0 then fwd_grain_size else bwd_grain_size
    remap_ce(grad, fwd_grain_size=grain, fwd_clone_layout=bwd_clone_layout, fwd_after_matmul=bwd_after_matmul,
      bwd_grain_size=fwd_grain_size, bwd_clone_layout=fwd_clone_layout, bwd_after_matmul=fwd_after_matmul,
      debug_str=debug_str, is_gradient=true)
variants:
  - { over: x, when: fwd_clone_layout != 0 and not(is_gradient), priority: 10, idle: true }
layouts:
  unwinds:
    - { input: x, when: fwd_clone_layout != 0 }
  result:
    - { layout: { like: x }, when: fwd_clone_layout != 0 }
    - { layout: { grain: fwd_grain_size } }
  staging:
    input: x
    when: fwd_clone_layout == 0 and fwd_after_matmul != 0
    unless: run == 8 or run >= staging_grain
    layout:
      shape: "[size(x) / shape(x)[-1], shape(x)[-1] / staging_grain, staging_grain]"
      order: [1, 0, 2]
      grain: staging_grain
onnx: { domain: ai.graphcore, name: RemapCE }
