// The clang that the Linux packages carry: `clang -cc1 -emit-llvm -disable-llvm-passes`, and nothing else.
//
// It links Debian's static libraries of clang. Since it never names the driver, an optimiser or a back end, the linker
// leaves those out.

#include <clang/Basic/Stack.h>
#include <clang/Basic/Version.h>
#include <clang/CodeGen/BackendUtil.h>
#include <clang/CodeGen/ModuleBuilder.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/FrontendAction.h>
#include <clang/Frontend/TextDiagnosticBuffer.h>
#include <clang/Lex/HeaderSearchOptions.h>
#include <llvm/IR/LLVMContext.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Path.h>
#include <sys/random.h>

// Only an option for offloading gives this anything to do, and the library's own would bring in every pass of LLVM.
void clang::EmbedObject(llvm::Module *, const CodeGenOptions &, llvm::vfs::FileSystem &, DiagnosticsEngine &) {}

// libstdc++ would take this from glibc 2.36, and the rest runs on older ones.
extern "C" uint32_t arc4random() noexcept {
    uint32_t bits;
    if (getentropy(&bits, sizeof bits) != 0) std::abort();
    return bits;
}

namespace {

class PrintModule : public clang::ASTFrontendAction {
    llvm::LLVMContext context;
    clang::CodeGenerator *generator = nullptr;

    std::unique_ptr<clang::ASTConsumer> CreateASTConsumer(clang::CompilerInstance &compiler,
                                                          llvm::StringRef file) override {
        context.setDiscardValueNames(compiler.getCodeGenOpts().DiscardValueNames);
        auto consumer = clang::CreateLLVMCodeGen(compiler, file, context);
        generator = consumer.get();
        return consumer;
    }

    void EndSourceFileAction() override {
        if (generator && generator->GetModule() && !getCompilerInstance().getDiagnostics().hasErrorOccurred())
            generator->GetModule()->print(llvm::outs(), nullptr);
    }
};

// Where a whole clang would look for its headers.
std::string resource_folder(const char *name) {
    std::string program = llvm::sys::fs::getMainExecutable(name, reinterpret_cast<void *>(resource_folder));
    llvm::SmallString<256> folder = llvm::sys::path::parent_path(llvm::sys::path::parent_path(program));
    llvm::sys::path::append(folder, "lib", "clang", CLANG_VERSION_MAJOR_STRING);
    return std::string(folder);
}

} // namespace

int main(int count, const char **arguments) {
    if (count < 2 || llvm::StringRef(arguments[1]) != "-cc1") {
        llvm::errs() << "This is the front end of clang " CLANG_VERSION_STRING ", which only Clinker has a use for.\n";
        return 2;
    }
    // With this, clang moves to a new stack when deep nesting has filled the old one.
    clang::noteBottomOfStack();

    // The arguments say how to print diagnostics, so those about the arguments must wait.
    clang::DiagnosticOptions plain;
    clang::TextDiagnosticBuffer waiting;
    clang::DiagnosticsEngine early(clang::DiagnosticIDs::create(), plain, &waiting, false);
    auto invocation = std::make_shared<clang::CompilerInvocation>();
    bool understood = clang::CompilerInvocation::CreateFromArgs(*invocation, {arguments + 2, arguments + count}, early);
    invocation->getHeaderSearchOpts().ResourceDir = resource_folder(arguments[0]);

    clang::CompilerInstance compiler(invocation);
    compiler.createVirtualFileSystem();
    compiler.createDiagnostics();
    waiting.FlushDiagnostics(compiler.getDiagnostics());
    PrintModule action;
    bool compiled = understood && compiler.ExecuteAction(action);
    llvm::outs().flush();
    // Freeing it all would only take time.
    std::_Exit(compiled && !llvm::outs().has_error() ? 0 : 1);
}
