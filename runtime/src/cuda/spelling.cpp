#include "cuda/spelling.hpp"

#include "cube/client/error.hpp"

namespace cube::detail::cuda {

// With no default, an op that has no spelling stops the build.
Spelling spelling_of(Op op) {  // NOLINT(readability-function-size): it is a table.
  using enum Spelling::Form;
  switch (op) {
    case Op::UnitPos: return {Axis, "threadIdx"};
    case Op::CubePos: return {Axis, "blockIdx"};
    case Op::CubeCount: return {Axis, "gridDim"};
    case Op::Add: return {Operator, "+"};
    case Op::Sub: return {Operator, "-"};
    case Op::Mul: return {Operator, "*"};
    case Op::Div: return {Operator, "/"};
    case Op::Rem: return {Operator, "%"};
    case Op::Neg: return {Operator, "-"};
    case Op::And: return {Operator, "&"};
    case Op::Or: return {Operator, "|"};
    case Op::Xor: return {Operator, "^"};
    case Op::Not: return {Operator, "~"};
    case Op::Shl: return {Operator, "<<"};
    case Op::Shr: return {Operator, ">>"};
    case Op::Equal: return {Operator, "=="};
    case Op::NotEqual: return {Operator, "!="};
    case Op::Less: return {Operator, "<"};
    case Op::LessEqual: return {Operator, "<="};
    case Op::Greater: return {Operator, ">"};
    case Op::GreaterEqual: return {Operator, ">="};
    case Op::MulHigh: return {Call, "mul_high"};
    case Op::PopCount: return {Call, "pop_count"};
    case Op::LeadingZeros: return {Call, "leading_zeros"};
    case Op::ReverseBits: return {Call, "reverse_bits"};
    case Op::Ldexp: return {Math, "ldexp"};
    case Op::Jn: return {Call, "bessel_j"};
    case Op::Yn: return {Call, "bessel_y"};
    case Op::IsPrivate: return {Call, "is_private"};
    case Op::Reachable: return {Call, "is_reachable"};
#define CUBE_MATH(op, name, operands) \
  case Op::op: return {Math, #name};
#include "cube/detail/math.def"
    case Op::FastExp2: return {FloatPtx, "ex2.approx.ftz"};
    case Op::FastLog2: return {FloatPtx, "lg2.approx.ftz"};
    case Op::FastTanh: return {FloatPtx, "tanh.approx"};
    case Op::FastSin: return {FloatPtx, "sin.approx.ftz"};
    case Op::FastCos: return {FloatPtx, "cos.approx.ftz"};
    case Op::FastSqrt: return {FloatPtx, "sqrt.approx.ftz"};
    case Op::FastRsqrt: return {FloatPtx, "rsqrt.approx.ftz"};
    case Op::FastReciprocal: return {FloatPtx, "rcp.approx.ftz"};
    case Op::PairAdd: return {Operator, "+"};
    case Op::PairSub: return {Operator, "-"};
    case Op::PairMul: return {Operator, "*"};
    case Op::PairFma: return {Call, "fused"};
    case Op::AtomicLoad: return {Call, "atomic_load"};
    case Op::AtomicStore: return {Call, "atomic_store"};
    case Op::AtomicExchange: return {Call, "atomic_exchange"};
    case Op::AtomicCompareExchange: return {Call, "atomic_compare_exchange"};
    case Op::AtomicAdd: return {Call, "atomic_add"};
    case Op::AtomicMin: return {Call, "atomic_min"};
    case Op::AtomicMax: return {Call, "atomic_max"};
    case Op::AtomicAnd: return {Call, "atomic_and"};
    case Op::AtomicOr: return {Call, "atomic_or"};
    case Op::AtomicXor: return {Call, "atomic_xor"};
    case Op::FenceCube: return {BarePtx, "fence.acq_rel.cta"};
    case Op::FenceDevice: return {BarePtx, "fence.acq_rel.gpu"};
    case Op::SyncCube: return {Call, "__syncthreads"};
    case Op::SyncPlane: return {Call, "sync_plane"};
    case Op::Shuffle: return {Call, "shuffle"};
    case Op::ShuffleXor: return {Call, "shuffle_xor"};
    case Op::Ballot: return {Call, "ballot"};
    case Op::Elect: return {Call, "elect"};
    case Op::SyncAmong: return {Call, "__syncwarp"};
    case Op::ShuffleAmong: return {Call, "shuffle_among"};
    case Op::BallotAmong: return {Call, "ballot_among"};
    case Op::MatchAmong: return {Call, "match_among"};
    case Op::NamedSync: return {Call, "sync_named"};
    case Op::NamedArrive: return {Call, "arrive_named"};
    case Op::ClusterArrive: return {BarePtx, "barrier.cluster.arrive"};
    case Op::ClusterWait: return {BarePtx, "barrier.cluster.wait"};
    case Op::CopyCommit: return {BarePtx, "cp.async.commit_group"};
    case Op::CopyWait: return {BarePtx, "cp.async.wait_group {}"};
    case Op::BarrierInit: return {Call, "barrier_init"};
    case Op::BarrierArrive: return {Call, "barrier_arrive"};
    case Op::BarrierExpect: return {Call, "barrier_expect"};
    case Op::BarrierExpectAndArrive: return {Call, "barrier_expect_and_arrive"};
    case Op::BarrierArriveAfterCopies: return {Call, "barrier_arrive_after_copies"};
    case Op::BarrierWait: return {Call, "barrier_wait"};
    case Op::BarrierTest: return {Call, "barrier_test"};
    case Op::TensorPrefetch: return {Call, "prefetch_tensor_map"};
    case Op::StoreCommit: return {BarePtx, "cp.async.bulk.commit_group"};
    case Op::StoreWaitRead: return {BarePtx, "cp.async.bulk.wait_group.read {}"};
    case Op::StoreWait: return {BarePtx, "cp.async.bulk.wait_group {}"};
    case Op::GroupFence: return {BarePtx, "wgmma.fence.sync.aligned"};
    case Op::GroupCommit: return {BarePtx, "wgmma.commit_group.sync.aligned"};
    case Op::GroupWait: return {BarePtx, "wgmma.wait_group.sync.aligned {}"};
    case Op::Settle: return {Call, "settle"};
    case Op::GrowRegisters: return {BarePtx, "setmaxnreg.inc.sync.aligned.u32 {}"};
    case Op::ShrinkRegisters: return {BarePtx, "setmaxnreg.dec.sync.aligned.u32 {}"};
    case Op::AwaitPrevious: return {BarePtx, "griddepcontrol.wait"};
    case Op::AdmitNext: return {BarePtx, "griddepcontrol.launch_dependents"};
    case Op::SharedAddress: return {Call, "shared_address"};

    case Op::CopyAsync:
    case Op::TensorLoad:
    case Op::TensorStore:
    case Op::TensorAdd:
    case Op::FenceAsync:
    case Op::FenceAsyncShared:
    case Op::MatrixLoad:
    case Op::MatrixStore:
    case Op::PlaneMma:
    case Op::GroupMma:
    case Op::InlinePtx: return {OwnPtx};

    case Op::Constant:
    case Op::Parameter:
    case Op::Memory:
    case Op::Select:
    case Op::Cast:
    case Op::Bitcast:
    case Op::Pack:
    case Op::Extract:
    case Op::Address:
    case Op::PairCast:
    case Op::Load:
    case Op::Store:
    case Op::Check:
    case Op::Print:
    case Op::Variable:
    case Op::Snapshot:
    case Op::Assign:
    case Op::If:
    case Op::Block:
    case Op::Loop:
    case Op::Exit:
    case Op::CallLimit:
    case Op::Function:
    case Op::Argument:
    case Op::Return:
    case Op::Call:
    case Op::Result:
    case Op::FragmentLoad:
    case Op::FragmentStore:
    case Op::FragmentMma:
    case Op::TensorMap: return {Own};
  }
  throw InternalError("an op that does not exist");
}

}  // namespace cube::detail::cuda
