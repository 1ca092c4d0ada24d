// Compiles the twins as part of the user's file, by handing them to the parser at its end.
#include <dlfcn.h>

#include "entries.hpp"
#include "expand_names.hpp"
#include "python/module.hpp"
#include "queries.hpp"

namespace cube::plugin {
namespace {

/// Twins take more brackets than the user's code for each level of its control flow.
constexpr unsigned twin_bracket_depth = 4096;

/// The parser looks one token ahead, so it asks for the token after this text only when it has
/// finished with all that came before. The assertion keeps the `;` from mending a user's mistake.
constexpr StringRef end_of_round = "static_assert(true);\n;\n";

struct Options {
  bool prints = false;
  /// Whether to make a Python module, and if it is of one instance of a template, which.
  std::optional<std::string> python;
};

/// Replaces the end-of-file token with more text, for as long as there is more to generate.
///
/// The user's own text is left as it is, and so are clang's messages about it.
class Appender final : public ASTConsumer {
 public:
  Appender(CompilerInstance& compiler, Options options)
      : compiler_(compiler),
        preprocessor_(compiler.getPreprocessor()),
        options_(std::move(options)),
        expand_names_(compiler) {
    // Source coverage asks for the tokens of directives too, which are not the parser's.
    preprocessor_.setPreprocessToken(false);
    // The token is the parser's own, and is not const there.
    preprocessor_.setTokenWatcher([this](const Token& token) { watch(const_cast<Token&>(token)); });
  }

 private:
  void watch(Token& token) {
    if (!entries_) expand_names_.watch(token);
    if (token.isOneOf(tok::l_brace, tok::l_paren, tok::l_square)) ++open_brackets_;
    if (token.isOneOf(tok::r_brace, tok::r_paren, tok::r_square)) --open_brackets_;
    const tok::TokenKind previous = std::exchange(previous_, token.getKind());
    if (token.isNot(tok::eof) || token.getEofData() != nullptr || is_done_) return;

    const bool ends_well =
        open_brackets_ == 0 &&
        (previous == tok::semi || previous == tok::r_brace || tok::isAnnotation(previous));
    const std::string text = ends_well ? next_text() : "";
    is_done_ = text.empty();
    if (is_done_) return;
    const FileID file = compiler_.getSourceManager().createFileID(
        llvm::MemoryBuffer::getMemBufferCopy(text, "<cube twins>"), SrcMgr::C_System);
    preprocessor_.EnterSourceFile(file, nullptr, {});
    preprocessor_.Lex(token);
  }

  std::string next_text() {
    if (compiler_.getDiagnostics().hasUncompilableErrorOccurred()) return "";
    if (!entries_) return start();
    if (const std::string text = python_ ? python_->next_round() : ""; !text.empty())
      return concat(undefine_macros_in(text + " static_assert true"), text, end_of_round);
    const std::string twins = entries_->next_round();
    if (twins.empty()) return "";
    if (options_.prints) llvm::outs() << twins;
    // Twins run once, and optimising them would take most of the build.
    return concat(undefine_macros_in(twins + " static_assert true"), "#pragma clang optimize off\n",
                  twins, "#pragma clang optimize on\n", end_of_round);
  }

  std::string start() {
    const auto* cube =
        find<NamespaceDecl>(compiler_.getASTContext().getTranslationUnitDecl(), "cube");
    const auto* detail = find<NamespaceDecl>(cube, "detail");
    if (find<NamespaceDecl>(detail, "host") == nullptr) return "";
    entries_.emplace(compiler_.getSema(), detail, options_.prints);
    if (options_.python) python_.emplace(entries_->unit(), *options_.python);
    compiler_.getLangOpts().BracketDepth =
        std::max<unsigned>(compiler_.getLangOpts().BracketDepth, twin_bracket_depth);
    depend_on_plugin();
    return end_of_round.str();
  }

  /// Names this library in the output of `-MD`, so that any build system follows its changes.
  void depend_on_plugin() {
    Dl_info self{};
    PPCallbacks* callbacks = preprocessor_.getPPCallbacks();
    if (callbacks == nullptr || dladdr(&end_of_round, &self) == 0) return;
    // Ninja knows a file that it builds itself only by its path from the working folder.
    StringRef path = self.dli_fname;
    SmallString<256> here;
    if (!llvm::sys::fs::current_path(here)) path.consume_front(concat(here, "/"));
    callbacks->HasInclude({}, path, false, compiler_.getFileManager().getOptionalFileRef(path),
                          SrcMgr::C_User);
  }

  /// The user's text is over, so nothing misses them.
  [[nodiscard]] std::string undefine_macros_in(StringRef text) const {
    const auto is_letter = [](char letter) { return isAsciiIdentifierContinue(letter); };
    std::string directives;
    llvm::StringSet<> seen;
    while (!(text = text.drop_until(is_letter)).empty()) {
      const StringRef word = text.take_while(is_letter);
      text = text.drop_front(word.size());
      if (seen.insert(word).second && preprocessor_.isMacroDefined(word)) {
        directives += concat("#undef ", word, "\n");
      }
    }
    return directives;
  }

  CompilerInstance& compiler_;
  Preprocessor& preprocessor_;
  Options options_;
  ExpandNames expand_names_;
  std::optional<Entries> entries_;
  std::optional<PythonModule> python_;
  int open_brackets_ = 0;
  tok::TokenKind previous_ = tok::semi;
  bool is_done_ = false;
};

class Action final : public PluginASTAction {
 public:
  ActionType getActionType() override { return AddBeforeMainAction; }

  bool ParseArgs(const CompilerInstance& compiler,
                 const std::vector<std::string>& arguments) override {
    return llvm::all_of(arguments, [&](const std::string& argument) {
      if (argument == "emit-twins") return options_.prints = true;
      if (const auto [name, instance] = StringRef(argument).split('='); name == "python") {
        options_.python = instance.str();
        return true;
      }
      DiagnosticsEngine& diagnostics = compiler.getDiagnostics();
      diagnostics.Report(diagnostics.getCustomDiagID(
          DiagnosticsEngine::Error, "the cube plugin takes 'emit-twins', and was given '%0'"))
          << argument;
      return false;
    });
  }

  std::unique_ptr<ASTConsumer> CreateASTConsumer(CompilerInstance& compiler,
                                                 StringRef /*file*/) override {
    // What a precompiled header asks for is generated in each file that includes it.
    // A precompiled module has its twins already.
    const bool is_source =
        compiler.getFrontendOpts().Inputs[0].getKind().getFormat() != InputKind::Precompiled;
    if (!compiler.getLangOpts().CPlusPlus || compiler.getPreprocessor().TUKind != TU_Complete ||
        !is_source) {
      return std::make_unique<ASTConsumer>();
    }
    return std::make_unique<Appender>(compiler, options_);
  }

 private:
  Options options_;
};

const FrontendPluginRegistry::Add<Action> add_action("cube", "generates the twins of kernels");

}  // namespace
}  // namespace cube::plugin
