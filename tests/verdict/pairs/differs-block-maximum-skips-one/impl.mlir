// Bug: a block's maximum skips column 601.
// Shown by: zeros with x[0,601]=5: 5 against 0.
func.func @kernel(%arg0: memref<2x900xf32>, %arg1: memref<2xf32>) {
  %v1 = arith.constant 900 : index
  %v2 = arith.constant 2 : index
  %v3 = arith.constant 0 : index
  %v4 = arith.cmpi sgt, %v2, %v3 : index
  scf.if %v4 {
    %v5 = arith.constant 2 : index
    %v6 = arith.constant 128 : index
    %v7 = arith.constant 1 : index
    gpu.launch blocks(%v8, %v9, %v10) in (%v11 = %v5, %v12 = %v7, %v13 = %v7) threads(%v14, %v15, %v16) in (%v17 = %v6, %v18 = %v7, %v19 = %v7) workgroup(%v20 : memref<4xf32, #gpu.address_space<workgroup>>) {
      %v21 = arith.constant 0xFF800000 : f32
      %v22 = arith.constant 128 : index
      %v25 = scf.for %v23 = %v14 to %v1 step %v22 iter_args(%v24 = %v21) -> (f32) {
        %v26 = arith.muli %v23, %v23 : index
        %v27 = arith.addi %v26, %v23 : index
        %v28 = arith.constant 361802 : index
        %v29 = arith.cmpi eq, %v27, %v28 : index
        %v30 = memref.load %arg0[%v8, %v23] : memref<2x900xf32>
        %v31 = arith.maximumf %v24, %v30 : f32
        %v32 = arith.select %v29, %v24, %v31 : f32
        scf.yield %v32 : f32
      }
      %v33 = arith.constant 16 : i32
      %v34 = arith.constant 32 : i32
      %v35, %v36 = gpu.shuffle xor %v25, %v33, %v34 : f32
      %v37 = arith.maximumf %v25, %v35 : f32
      %v38 = arith.constant 8 : i32
      %v39 = arith.constant 32 : i32
      %v40, %v41 = gpu.shuffle xor %v37, %v38, %v39 : f32
      %v42 = arith.maximumf %v37, %v40 : f32
      %v43 = arith.constant 4 : i32
      %v44 = arith.constant 32 : i32
      %v45, %v46 = gpu.shuffle xor %v42, %v43, %v44 : f32
      %v47 = arith.maximumf %v42, %v45 : f32
      %v48 = arith.constant 2 : i32
      %v49 = arith.constant 32 : i32
      %v50, %v51 = gpu.shuffle xor %v47, %v48, %v49 : f32
      %v52 = arith.maximumf %v47, %v50 : f32
      %v53 = arith.constant 1 : i32
      %v54 = arith.constant 32 : i32
      %v55, %v56 = gpu.shuffle xor %v52, %v53, %v54 : f32
      %v57 = arith.maximumf %v52, %v55 : f32
      %v58 = arith.constant 32 : index
      %v59 = arith.remsi %v14, %v58 : index
      %v60 = arith.constant 0 : index
      %v61 = arith.cmpi eq, %v59, %v60 : index
      scf.if %v61 {
        %v62 = arith.constant 32 : index
        %v63 = arith.divsi %v14, %v62 : index
        memref.store %v57, %v20[%v63] : memref<4xf32, #gpu.address_space<workgroup>>
      }
      gpu.barrier
      %v64 = arith.constant 0 : index
      %v65 = arith.cmpi eq, %v14, %v64 : index
      scf.if %v65 {
        %v66 = arith.constant 0 : index
        %v67 = memref.load %v20[%v66] : memref<4xf32, #gpu.address_space<workgroup>>
        %v68 = arith.constant 1 : index
        %v69 = memref.load %v20[%v68] : memref<4xf32, #gpu.address_space<workgroup>>
        %v70 = arith.maximumf %v67, %v69 : f32
        %v71 = arith.constant 2 : index
        %v72 = memref.load %v20[%v71] : memref<4xf32, #gpu.address_space<workgroup>>
        %v73 = arith.constant 3 : index
        %v74 = memref.load %v20[%v73] : memref<4xf32, #gpu.address_space<workgroup>>
        %v75 = arith.maximumf %v72, %v74 : f32
        %v76 = arith.maximumf %v70, %v75 : f32
        memref.store %v76, %arg1[%v8] : memref<2xf32>
      }
      gpu.terminator
    }
  }
  return
}
