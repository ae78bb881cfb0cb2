// Each block of a cluster writes into the shared memory of the other, and then reads it there.
// OPTIONS: --grid 4 --block 32 --cluster 2
!shared = memref<32xi32, #gpu.address_space<workgroup>>
gpu.module @kernels {
  gpu.func @cluster(%x: memref<4x32xi32>) workgroup(%s: !shared) kernel {
    %c4 = arith.constant 4 : index
    %i0 = arith.constant 0 : i32
    %i1 = arith.constant 1 : i32
    %i2 = arith.constant 2 : i32
    %t = gpu.thread_id x
    %b = gpu.block_id x
    %v = memref.load %x[%b, %t] : memref<4x32xi32>
    %base = memref.extract_aligned_pointer_as_index %s : !shared -> index
    %offset = arith.muli %t, %c4 : index
    %address = arith.addi %base, %offset : index
    %short = arith.index_cast %address : index to i32
    %local = llvm.inttoptr %short : i32 to !llvm.ptr<3>
    %rank = nvvm.read.ptx.sreg.cluster.ctarank : i32
    %peer = arith.xori %rank, %i1 : i32 // WITH %i1 => %i2: out-of-bounds
    %remote = nvvm.mapa %local, %peer : !llvm.ptr<3> -> !llvm.ptr<7>
    memref.store %i0, %s[%t] : !shared
    nvvm.cluster.arrive nvvm.cluster.wait // WITHOUT: race
    llvm.store %v, %remote : i32, !llvm.ptr<7>
    nvvm.cluster.arrive // WITH arrive => arrive.relaxed: race
    nvvm.cluster.wait
    %theirs = memref.load %s[%t] : !shared
    %mine = llvm.load %remote : !llvm.ptr<7> -> i32
    %r = arith.subi %theirs, %mine : i32
    memref.store %r, %x[%b, %t] : memref<4x32xi32>
    nvvm.cluster.arrive nvvm.cluster.wait // WITHOUT: race
    gpu.return
  }
}
