// Requests that work, written as addresses. The first of each tab is what it opens on.

export const PLANS = {
  "Ragged Real": "op=real&shape=8,125001&dtype=complex64",
  "The vendor's gap": "op=real&shape=96,1024&dtype=complex64&strategy=cann",
  "Fused broadcast": "op=fused&shape=4099,768&dtype=float16&shape=768&dtype=float16&attrs.expr=relu(x0 %2B x1) * 0.5",
  Softmax: "op=softmax&shape=12,197,197&dtype=float32",
  MatMul: "op=matmul&shape=1000,768&dtype=float16&shape=768,3072&dtype=float16",
  "Your own kernel": "op=custom&shape=1000,1000&dtype=float16&attrs.ub_bytes_per_element=12",
};

const logLine = (bigCores, smallTail) =>
  `fields=tailBlockNum=${bigCores}, tileDataNum=4096,\nbigCoreDataNum=8208, finalBigTileNum=3,\nbigTailDataNum=16,\n` +
  `smallCoreDataNum=8192,\nfinalSmallTileNum=2,\nsmallTailDataNum=${smallTail}` +
  "&shape=65584&dtype=float16&block_dim=8&ub_bytes_per_element=12";

export const CHECKS = {
  "A tail of 0": logLine(3, 0),
  "Too many big cores": logLine(5, 4096),
  "The course's tiling": "fields=totalLength=10000, tileNum=8&shape=10000&dtype=float16&block_dim=8",
  "Names of your own": "fields=total=16384, pieces=8&shape=16384&dtype=float16&block_dim=8&names=total=totalLength, pieces=tileNum",
  "A slow MatMul":
    "fields=usedCoreNum=16, M=1024, N=1024, Ka=1024, Kb=1024,\nsingleCoreM=256, singleCoreN=256, singleCoreK=1024,\n" +
    "baseM=128, baseN=256, baseK=64, depthA1=1, depthB1=1,\nstepM=1, stepN=1, stepKa=1, stepKb=1, dbL0A=2, dbL0B=2, dbL0C=1" +
    "&op=matmul&shape=1024,1024&shape_b=1024,1024&dtype=float16&template=mdl",
  "A sound tiling": logLine(3, 4096),
};

/** What an operator starts with, where inputs of one shape and dtype are not enough. A blank keeps the user's. */
export const STARTERS = new Map(
  Object.entries({
    custom: "attrs.ub_bytes_per_element=12",
    cast: "attrs.to=float32",
    pow: "attrs.exponent=2",
    where: "dtype=bool&dtype=&dtype=",
    quantize_linear: "shape=&dtype=float32&shape=[]&dtype=float32",
    dequantize_linear: "shape=&dtype=int8&shape=[]&dtype=float32",
    fused: "dtype=&dtype=&attrs.expr=relu(x0 %2B x1) * 0.5",
    concat: "dtype=&dtype=&attrs.axis=-1",
    split: "attrs.axis=-1&attrs.num_outputs=2",
    gather: "shape=&dtype=&shape=8,128&dtype=int64",
    gather_nd: "shape=&dtype=&shape=128,1&dtype=int64",
    slice: "attrs.starts=1&attrs.ends=-1",
    layer_normalization: "shape=512,768&dtype=&shape=768&dtype=&shape=768&dtype=",
    layer_norm: "shape=512,768&dtype=&shape=768&dtype=&shape=768&dtype=",
    layer_norm_v3: "shape=512,768&dtype=&shape=768&dtype=&shape=768&dtype=",
    layer_norm_v4: "shape=512,768&dtype=&shape=1&dtype=int32&shape=768&dtype=&shape=768&dtype=",
    rms_normalization: "shape=512,768&dtype=&shape=768&dtype=",
    rms_norm: "shape=512,768&dtype=&shape=768&dtype=",
    add_rms_norm: "shape=512,768&dtype=&shape=512,768&dtype=&shape=768&dtype=",
    group_normalization: "shape=8,64,56,56&dtype=&shape=64&dtype=&shape=64&dtype=&attrs.num_groups=8",
    group_norm: "shape=8,64,56,56&dtype=&shape=64&dtype=&shape=64&dtype=&attrs.num_groups=8",
    group_norm_v2: "shape=8,64,56,56&dtype=&shape=64&dtype=&shape=64&dtype=&attrs.num_groups=8",
    batch_normalization: "shape=8,64,56,56&dtype=&shape=64&dtype=&shape=64&dtype=&shape=64&dtype=&shape=64&dtype=",
    global_average_pool: "shape=8,64,56,56&dtype=",
    swiglu: "shape=512,1536&dtype=",
    rotary_embedding: "shape=1,14,512,64&dtype=&shape=1,512,32&dtype=&shape=1,512,32&dtype=",
    expand: "shape=512,1&dtype=&attrs.shape=512,768",
    tile: "attrs.repeats=2",
    pad: "attrs.pads=8,8&attrs.axes=-1",
    topk: "attrs.k=8",
    matmul: "shape=512,768&dtype=&shape=768,1024&dtype=",
    constant_of_shape: "attrs.shape=512,768",
    random_uniform: "attrs.shape=512,768",
  }),
);
