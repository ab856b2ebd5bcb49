// The asynchronous instructions and those of clusters. Each kernel uses some in a legal sequence and keeps what they give.
#define ASM(...) asm volatile(__VA_ARGS__ : "memory")

struct alignas(64) TensorMap { unsigned long long opaque[16]; };

__device__ unsigned at(const void* shared) { return __cvta_generic_to_shared(shared); }
__device__ void init(void* barrier, int count) { ASM("mbarrier.init.shared.b64 [%0], %1;" :: "r"(at(barrier)), "r"(count)); }
__device__ void fence_proxy() { ASM("fence.proxy.async;" ::); }
__device__ void sync_cluster() { ASM("barrier.cluster.arrive; barrier.cluster.wait;" ::); }

__device__ void expect(void* barrier, int bytes) {
    ASM("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" :: "r"(at(barrier)), "r"(bytes));
}

// It gives up in the end, so that a device which miscounts does not hang.
__device__ void wait(void* barrier, int parity) {
    for (int tries = 0, done = 0; !done; ++tries) {
        if (tries == 1 << 20) __trap();
        ASM("{ .reg .pred p; mbarrier.test_wait.parity.shared.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
            : "=r"(done) : "r"(at(barrier)), "r"(parity));
    }
}

__device__ unsigned in_rank(const void* shared, int rank) {
    unsigned address;
    asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(address) : "r"(at(shared)), "r"(rank));
    return address;
}

__device__ unsigned own_rank() {
    unsigned rank;
    asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));
    return rank;
}

__global__ void copies(const unsigned* words, unsigned* out) {
    __shared__ uint4 tile[4][128];
    __shared__ unsigned long long arrived;
    unsigned t = threadIdx.x;
    const unsigned* from = words + 4 * t;
    unsigned long long policy;
    for (auto& row : tile) row[t] = make_uint4(7, 7, 7, 7);
    if (t == 0) init(&arrived, 128);
    __syncthreads();
    asm("createpolicy.fractional.L2::evict_last.b64 %0, 1.0;" : "=l"(policy));
    ASM("cp.async.cg.shared.global [%0], [%1], 16, %2;" :: "r"(at(&tile[0][t])), "l"(from), "r"(t % 17));
    ASM("cp.async.commit_group;" ::);
    ASM("{ .reg .pred p; setp.ne.u32 p, %2, 0; cp.async.ca.shared.global [%0], [%1], 8, p; }"
        :: "r"(at(&tile[1][t])), "l"(from), "r"(t % 3));
    ASM("cp.async.ca.shared.global.L2::cache_hint [%0], [%1], 4, %2;" :: "r"(at(&tile[2][t])), "l"(from), "l"(policy));
    ASM("cp.async.commit_group; cp.async.wait_group 1;" ::);
    ((uint4*)out)[blockIdx.x * 512 + t] = tile[0][t];
    ASM("cp.async.cg.shared.global [%0], [%1], 16;" :: "r"(at(&tile[3][t])), "l"(from + 512));
    ASM("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" :: "r"(at(&arrived)));
    wait(&arrived, 0);
    for (int row = 1; row < 4; ++row) ((uint4*)out)[blockIdx.x * 512 + 128 * row + t] = tile[row][127 - t];
}

__global__ void bulk(const unsigned* words, unsigned* out) {
    __shared__ alignas(16) unsigned tile[256];
    __shared__ unsigned long long arrived;
    unsigned* mine = out + 2048 * blockIdx.x;
    if (threadIdx.x == 0) {
        init(&arrived, 1);
        fence_proxy();
        expect(&arrived, sizeof tile);
        ASM("cp.async.bulk.prefetch.L2.global [%0], 64;" :: "l"(words));
        ASM("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 1024, [%2];"
            :: "r"(at(tile)), "l"(words + 256 * blockIdx.x), "r"(at(&arrived)));
    }
    __syncthreads();
    wait(&arrived, 0);
    tile[threadIdx.x] += threadIdx.x;
    fence_proxy();
    __syncthreads();
    if (threadIdx.x) return;
#define STORE(how, part) ASM(how " [%0], [%1], 1024;" :: "l"(mine + 256 * part), "r"(at(tile)))
    STORE("cp.async.bulk.global.shared::cta.bulk_group", 0);
    STORE("cp.reduce.async.bulk.global.shared::cta.bulk_group.add.u32", 1);
    STORE("cp.reduce.async.bulk.global.shared::cta.bulk_group.min.s64", 2);
    STORE("cp.reduce.async.bulk.global.shared::cta.bulk_group.xor.b32", 3);
    STORE("cp.reduce.async.bulk.global.shared::cta.bulk_group.inc.u32", 4);
    STORE("cp.reduce.async.bulk.global.shared::cta.bulk_group.max.f16", 5);
    STORE("cp.reduce.async.bulk.global.shared::cta.bulk_group.add.noftz.bf16", 6);
    STORE("cp.reduce.async.bulk.global.shared::cta.bulk_group.add.f32", 7);
    ASM("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::);
}

__global__ void mbarriers(const unsigned* words, unsigned* out) {
    __shared__ unsigned long long barrier;
    __shared__ unsigned passed[128];
    unsigned t = threadIdx.x, total = words[t], pending = 0;
    unsigned long long state;
    if (t == 0) {
        init(&barrier, 133);
        ASM("mbarrier.arrive.noComplete.shared.b64 %0, [%1], 2;" : "=l"(state) : "r"(at(&barrier)));
        asm("mbarrier.pending_count.b64 %0, %1;" : "=r"(pending) : "l"(state));
        ASM("mbarrier.arrive_drop.shared.b64 _, [%0], 3;" :: "r"(at(&barrier)));
        ASM("mbarrier.expect_tx.shared.b64 [%0], 48; mbarrier.complete_tx.relaxed.cta.shared.b64 [%0], 48;" :: "r"(at(&barrier)));
    }
    __syncthreads();
    for (int phase = 0; phase < 4; ++phase) {
        if (phase % 2) total += passed[127 - t]; else passed[t] = total;
        ASM("mbarrier.arrive.shared.b64 %0, [%1], %2;" : "=l"(state) : "r"(at(&barrier)), "r"(phase && t < 2 ? 2 : 1));
        ASM("{ .reg .pred p; again: mbarrier.try_wait.shared.b64 p, [%0], %1; @!p bra again; }" :: "r"(at(&barrier)), "l"(state));
    }
    __syncthreads();
    if (t == 0) ASM("mbarrier.inval.shared.b64 [%0];" :: "r"(at(&barrier)));
    out[blockIdx.x * 128 + t] = total + pending;
}

__global__ void named(const unsigned* words, unsigned* out) {
    __shared__ unsigned passed[64];
    unsigned t = threadIdx.x, count = 0, leader, is_leader;
    if (t < 64) {
        passed[t] = words[t];
        ASM("bar.arrive 1, 128;" ::);
        ASM("{ .reg .pred p; setp.lt.u32 p, %1, 9; barrier.red.popc.u32 %0, 2, 64, p; }" : "=r"(count) : "r"(t));
    } else {
        ASM("bar.sync 1, 128;" ::);
        count = passed[127 - t];
    }
    ASM("{ .reg .pred p; elect.sync %0|p, %2; selp.u32 %1, 1, 0, p; }"
        : "=r"(leader), "=r"(is_leader) : "r"(t % 32 < 5 ? 0x1fu : ~0x1fu));
    out[blockIdx.x * 128 + t] = count + 1000 * leader + 100000 * is_leader;
}

__global__ void __cluster_dims__(2, 1, 1) clusters(const unsigned* words, unsigned* out) {
    __shared__ alignas(16) unsigned own[128], sent[128], cast[128], copied[128], sums[4];
    __shared__ unsigned long long arrived;
    unsigned t = threadIdx.x, rank = own_rank(), other = rank ^ 1, read, seen;
    own[t] = words[blockIdx.x * 128 + t];
    if (t < 4) sums[t] = 0;
    if (t == 0) init(&arrived, 1);
    fence_proxy();
    sync_cluster();
    unsigned there = in_rank(&arrived, other);
    ASM("ld.shared::cluster.u32 %0, [%1];" : "=r"(read) : "r"(in_rank(own + 127 - t, other)));
    asm("getctarank.shared::cluster.u32 %0, %1;" : "=r"(seen) : "r"(there));
    ASM("red.shared::cluster.add.u32 [%0], %1;" :: "r"(in_rank(sums, 0)), "r"(read));
    ASM("st.async.shared::cluster.mbarrier::complete_tx::bytes.u32 [%0], %1, [%2];"
        :: "r"(in_rank(sent + t, other)), "r"(read + t), "r"(there));
    ASM("red.async.relaxed.cluster.shared::cluster.mbarrier::complete_tx::bytes.max.u32 [%0], %1, [%2];"
        :: "r"(in_rank(sums + 1, other)), "r"(read), "r"(there));
    if (t == 0) {
        expect(&arrived, 4 * 512);
        ASM("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [%0], [%1], 256, [%2], %3;"
            :: "r"(at(cast + 64 * rank)), "l"(words + 1024 + 64 * blockIdx.x), "r"(at(&arrived)), "h"((short)3));
        ASM("cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes [%0], [%1], 512, [%2];"
            :: "r"(in_rank(copied, other)), "r"(at(own)), "r"(there));
    }
    wait(&arrived, 0);
    sync_cluster();
    ((uint4*)out)[blockIdx.x * 128 + t] = make_uint4(sent[t], cast[t], copied[t], sums[t % 4] + seen);
}

__global__ void rarer(const unsigned* words, unsigned* out) {
    unsigned t = blockIdx.x * 128 + threadIdx.x;
    unsigned* mine = out + 16 * t;
    const unsigned* from = words + 4 * t;
    ASM("griddepcontrol.wait; griddepcontrol.launch_dependents; prefetch.global.L2 [%0];" :: "l"(from));
    ASM("{ .reg .b128 q, r; .reg .b64 a, b; ld.global.b128 q, [%1]; mov.b128 {a, b}, q; mov.b128 r, {b, a};"
        "st.global.b128 [%0], r; }" :: "l"(mine), "l"(from));
    ASM("{ .reg .v2 .u32 pair; .reg .b64 policy; createpolicy.fractional.L2::evict_first.b64 policy;"
        "ld.global.L2::cache_hint.v2.u32 pair, [%1], policy; mov.v2.u32 pair, {pair.y, pair.x};"
        "st.global.L2::cache_hint.v2.u32 [%0+16], pair, policy; }" :: "l"(mine), "l"(from));
    float a, b;
    ASM("atom.global.add.v2.f32 {%0, %1}, [%2+24], {%3, %4};" : "=f"(a), "=f"(b) : "l"(mine), "f"(1.5f * t), "f"(-0.25f));
    ASM("red.global.min.noftz.v4.f16x2 [%0+32], {%1, %2, %3, %4};" :: "l"(mine), "r"(from[0]), "r"(from[1]), "r"(from[2]), "r"(from[3]));
    ((float2*)mine)[6] = make_float2(a, b);
}

// Loads a box at a corner, keeps all of the tile as it lies, and then stores it to a second tensor and adds it to a third.
#define COORDINATES_1 "{%2}"
#define COORDINATES_2 "{%2, %3}"
#define COORDINATES_3 "{%2, %3, %4}"
#define COORDINATES_5 "{%2, %3, %4, 1, 0}"
#define JOIN(a, b) a##b
#define TEXT(a) #a
#define DIMENSIONS(rank) "." TEXT(rank) "d"
#define COORDINATES(rank) JOIN(COORDINATES_, rank)
#ifndef RANK
#define RANK 2
#endif

__global__ void tensors(const __grid_constant__ TensorMap from, const __grid_constant__ TensorMap to,
                        const __grid_constant__ TensorMap sums, unsigned* out, int bytes, int x, int y) {
    __shared__ alignas(1024) unsigned tile[1024];
    __shared__ unsigned long long arrived;
    for (int i = threadIdx.x; i < 1024; i += blockDim.x) tile[i] = 7;
    if (threadIdx.x == 0) init(&arrived, 1);
    fence_proxy();
    __syncthreads();
    if (threadIdx.x == 0) {
        expect(&arrived, bytes);
        ASM("prefetch.tensormap [%0];" :: "l"(&from));
        ASM("cp.async.bulk.tensor" DIMENSIONS(RANK) ".shared::cluster.global.tile.mbarrier::complete_tx::bytes"
            " [%0], [%1, " COORDINATES(RANK) "], [%5];" :: "r"(at(tile)), "l"(&from), "r"(x), "r"(y), "r"(1), "r"(at(&arrived)));
    }
    wait(&arrived, 0);
    for (int i = threadIdx.x; i < 1024; i += blockDim.x) out[i] = tile[i];
    if (threadIdx.x) return;
    ASM("cp.async.bulk.tensor" DIMENSIONS(RANK) ".global.shared::cta.bulk_group [%1, " COORDINATES(RANK) "], [%0];"
        :: "r"(at(tile)), "l"(&to), "r"(abs(x)), "r"(abs(y)), "r"(1));
    ASM("cp.reduce.async.bulk.tensor" DIMENSIONS(RANK) ".global.shared::cta.add.bulk_group [%1, " COORDINATES(RANK) "], [%0];"
        :: "r"(at(tile)), "l"(&sums), "r"(abs(x)), "r"(abs(y)), "r"(1));
    ASM("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::);
}
