# Small codes, packed densely into words. The least significant digit and bit come first.

- op: regroup_digits
  doc: >-
    The last axis as digits of base `from`, which are read `take` at a time as one number, with zeros at the end.
    Each number is then written as `give` digits of base `to`, and the first `count` of all those are the i64 result.
  inputs: [x]
  attributes:
    from: { type: size, doc: The operand's base. }
    take: { type: size, default: 1, doc: How many of its digits make a number. }
    to: { type: size, doc: The result's base. }
    give: { type: size, default: 1, doc: How many of its digits a number makes. }
    count: { type: size, default: "int((shape(x)[-1] + take - 1) / max(1, take)) * give", doc: The extent of the result's last axis. }
  require:
    - { that: is_integer(x) and rank(x) > 0, otherwise: it needs an axis of integers }
    - { that: "min(from, to) >= 2 and min(take, give) >= 1 and max(take, give) < 64", otherwise: a base or a count of digits is out of range }
  body: |
    outer = shape(x)[:-1]
    numbers = int((shape(x)[-1] + take - 1) / take)
    padded = pad(cast(x, to=i64), pads=[0 for _ in range(2 * rank(x) - 1)] + [numbers * take - shape(x)[-1]])
    places = tensor([product([from for _ in range(i)]) for i in range(take)], i64)
    whole = reduce_sum(mul(reshape(padded, shape=outer + [numbers, take]), places), axes=[-1])
    digits = mod(div(whole, tensor([product([to for _ in range(i)]) for i in range(give)], i64)), to)
    slice(reshape(digits, shape=outer + [numbers * give]), starts=[0], ends=[count], axes=[-1])

- op: pack_codes
  doc: The u8 codes along an axis, each group of them as one number in the fewest bits, packed into words.
  inputs: [x]
  attributes:
    axis: &axis { type: axis, default: -1, doc: The axis. }
    bits: &bits { type: size, default: 0, doc: "The bits of a code, from 1 to 8, in place of `radix` and `group_size`." }
    radix: &radix { type: size, default: "product([2 for _ in range(min(bits, 9))])", doc: How many values a code has. }
    group_size: &group_size { type: size, default: 1, doc: How many codes make one number. }
    output_type: { type: dtype, default: u8, doc: "The words' type, u8 or u32." }
  require:
    - &codes
      that: >-
        radix >= 2 and radix <= 256 and group_size >= 1 and group_size < 64
        and product([1.0 * radix for _ in range(group_size)]) < 9.223372036854775e18
        and (bits == 0 or group_size == 1 and radix == product([2 for _ in range(min(bits, 9))]))
      otherwise: it needs `bits` from 1 to 8, or else a `radix` from 2 to 256 whose groups fit 63 bits
    - { that: "dtype(x) == u8 and output_type in [u8, u32]", otherwise: "codes are u8, and words are u8 or u32" }
  body: |
    width = len([b for b in range(63) if product([2 for _ in range(b)]) < product([radix for _ in range(group_size)])])
    swap = [if a == axis then rank(x) - 1 else if a == rank(x) - 1 then axis else a for a in range(rank(x))]
    stream = regroup_digits(transpose(x, perm=swap), from=radix, take=group_size, to=2, give=width)
    words = regroup_digits(stream, from=2, take=if output_type == u8 then 8 else 32, to=4294967296)
    transpose(cast(words, to=output_type), perm=swap)
  onnx: { name: Pack }

- op: unpack_codes
  doc: The first `count` u8 codes in the words along an axis. It undoes `pack_codes`.
  inputs: [x]
  attributes:
    count: { type: size, doc: How many codes there are. }
    axis: *axis
    bits: *bits
    radix: *radix
    group_size: *group_size
  require:
    - *codes
    - { that: "dtype(x) in [u8, u32]", otherwise: words are u8 or u32 }
  body: |
    width = len([b for b in range(63) if product([2 for _ in range(b)]) < product([radix for _ in range(group_size)])])
    swap = [if a == axis then rank(x) - 1 else if a == rank(x) - 1 then axis else a for a in range(rank(x))]
    used = int((count + group_size - 1) / group_size) * width
    stream = regroup_digits(transpose(x, perm=swap), from=2, to=2, give=if dtype(x) == u8 then 8 else 32, count=used)
    codes = regroup_digits(reshape(stream, shape=shape(stream)[:-1] + [used]), from=2, take=width, to=radix,
      give=group_size, count=count)
    transpose(cast(codes, to=u8), perm=swap)
  onnx: { name: Unpack, inputs: [x, count] }
