// Stands for a user's C++ library: the dialect `demo`, whose one op is the identity, and a pass
// that removes it. They can be loaded in mlir-opt's way, or through the C API's.
#include <mlir/CAPI/Registration.h>
#include <mlir/IR/BuiltinOps.h>
#include <mlir/Pass/Pass.h>
#include <mlir/Tools/Plugins/DialectPlugin.h>
#include <mlir/Tools/Plugins/PassPlugin.h>

using namespace mlir;

namespace {
struct SameOp : Op<SameOp, OpTrait::OneOperand, OpTrait::OneResult> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(SameOp)
  using Op::Op;
  static StringRef getOperationName() { return "demo.same"; }
  static ArrayRef<StringRef> getAttributeNames() { return {}; }
};

struct DemoDialect : Dialect {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(DemoDialect)
  explicit DemoDialect(MLIRContext *context)
      : Dialect("demo", context, TypeID::get<DemoDialect>()) {
    addOperations<SameOp>();
  }
  static StringRef getDialectNamespace() { return "demo"; }
};

struct LowerDemo : PassWrapper<LowerDemo, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(LowerDemo)
  StringRef getArgument() const override { return "lower-demo"; }
  void runOnOperation() override {
    getOperation().walk([](SameOp op) {
      op->replaceAllUsesWith(op->getOperands());
      op->erase();
    });
  }
};
} // namespace

extern "C" {
void register_demo_passes() { PassRegistration<LowerDemo>(); }

MLIR_DEFINE_CAPI_DIALECT_REGISTRATION(Demo, demo, DemoDialect)

DialectPluginLibraryInfo mlirGetDialectPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "demo", "1",
          [](DialectRegistry *all) { all->insert<DemoDialect>(); }};
}

PassPluginLibraryInfo mlirGetPassPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "demo", "1", register_demo_passes};
}

float demo_third(float x) { return x / 3; }
}
