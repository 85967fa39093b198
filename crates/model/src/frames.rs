//! What a stack frame is, going by its names: the program's own, a library's, a binding's or a language runtime's.

use std::borrow::Cow;

use clscope_trace::Frame;
use serde::{Deserialize, Serialize};

use crate::patterns;

/// Functions of bindings, which stand between a program and the C API, and of the standard libraries that they use.
const BINDING_FUNCTIONS: &[&str] = &[
    "cl::",
    "boost::compute::",
    "viennacl::",
    "cl3::",
    "opencl3::",
    "ocl::",
    "ocl_core::",
    "std::",
    "core::",
    "alloc::",
];
const BINDING_HEADERS: &[&str] = &["opencl.hpp", "cl.hpp", "cl2.hpp"];
/// Source that a program uses but that its author does not edit.
const FOREIGN_FOLDERS: &[&str] = &[
    "/usr/include/",
    "/rustc/",
    "/registry/src/",
    "/boost/compute/",
    "/mingw-w64-crt/",
    "/mingw-w64-libraries/",
    "/vctools/crt/",
    "/VC/Tools/MSVC/",
];
/// What calls `main` and the first function of a thread, and the loader, which calls a layer.
const RUNTIME_MODULES: &[&str] = &["libc.so", "libpthread.so", "ld-linux", "libstdc++.so", "libpython", "libOpenCL"];
const WINDOWS_RUNTIME_MODULES: &[&str] = &["ntdll.dll", "kernel32.dll", "kernelbase.dll", "ucrtbase.dll", "msvcrt.dll"];
/// What stands between a script and the C API, by a part of the path of its module or its file.
const SCRIPT_BINDINGS: &[&str] = &["-packages/pyopencl/", "-packages/pytools/", "/_cffi_backend.", "/libffi"];
/// Code that has a name in the place of a file, and that is still the user's: `python -c`, the prompt, and notebooks.
const TYPED_SCRIPTS: &[&str] = &["<string>", "<stdin>", "<python-input", "<ipython-input"];

/// Code that a package manager has installed, by a part of the path of its file or its module.
const INSTALLED: &[&str] = &["-packages/", "/pkg/mod/", "/usr/lib/", "/usr/lib64/", "/usr/local/lib/"];
/// A name that is still longer than this once it has been shortened is cut.
const MAX_SHORT_NAME_BYTES: usize = 80;

/// A frame, to be shown.
#[derive(Clone, Copy)]
pub struct Site<'a>(pub &'a Frame);

/// How much a frame says to the program's author, from the most to the least.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Clarity {
    OwnLine,
    LibraryLine,
    Function,
    Address,
}

/// A language whose own frames are not on the native stack, or have no symbols there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Runtime {
    Java,
    Julia,
    DotNet,
    JavaScript,
    Ruby,
    Lua,
    R,
    Haskell,
    Python,
}

/// Each runtime's name, how the names of its modules begin, and how the names of its functions begin.
const RUNTIMES: &[(Runtime, &str, &[&str], &[&str])] = &[
    (Runtime::Java, "Java", &["libjvm.so", "jvm.dll", "libj9vm"], &["Java_"]),
    (Runtime::Julia, "Julia", &["libjulia"], &[]),
    (Runtime::DotNet, ".NET", &["libcoreclr.so", "coreclr.dll", "clr.dll", "mono-sgen", "libmonosgen"], &[]),
    (Runtime::JavaScript, "JavaScript", &["libnode."], &["v8::internal::", "Builtins_"]),
    (Runtime::Ruby, "Ruby", &["libruby"], &["rb_vm_exec"]),
    (Runtime::Lua, "Lua", &["liblua", "luajit"], &["lua_pcall", "lj_vm_"]),
    (Runtime::R, "R", &["libR.so", "R.dll"], &[]),
    (Runtime::Haskell, "Haskell", &["libHS"], &["StgRun"]),
    (Runtime::Python, "Python", &["libpypy"], &["_PyEval_EvalFrame"]),
];

impl Runtime {
    pub fn name(self) -> &'static str {
        RUNTIMES.iter().find(|(runtime, ..)| *runtime == self).map_or("", |(_, name, ..)| name)
    }
}

impl<'a> Site<'a> {
    /// The text of the frame's own line.
    pub fn source_line(self) -> Option<&'a str> {
        self.0.excerpt.get(self.0.line.checked_sub(self.0.excerpt_line)? as usize).map(String::as_str)
    }

    /// The function's name without its return type, its template arguments and its parameters.
    pub fn short_function(self) -> Option<Cow<'a, str>> {
        self.0.function.as_deref().map(shorten)
    }

    /// Whether the frame has a line, in a file that is not part of an installed library.
    pub fn is_own_line(self) -> bool {
        self.clarity() == Clarity::OwnLine
    }

    pub(crate) fn clarity(self) -> Clarity {
        match (&self.0.file, &self.0.function) {
            (Some(file), _) if INSTALLED.iter().any(|part| file.contains(part) || self.0.module.contains(part)) => {
                Clarity::LibraryLine
            }
            (Some(_), _) => Clarity::OwnLine,
            (None, Some(_)) => Clarity::Function,
            (None, None) => Clarity::Address,
        }
    }

    /// The runtime that the frame is a part of. A function that Java calls is the program's own if it has a line.
    pub(crate) fn runtime(self) -> Option<Runtime> {
        let (module, function) = (file_name(&self.0.module), self.0.function.as_deref().unwrap_or_default());
        let is_own_glue = function.starts_with("Java_") && self.0.file.is_some();
        let starts = |name: &str, starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
        let mut all = RUNTIMES.iter().filter(|_| !is_own_glue && !self.is_script());
        all.find(|(_, _, modules, functions)| starts(module, modules) || starts(function, functions)).map(|it| it.0)
    }

    fn is_below_go(self) -> bool {
        let (file, function) =
            (self.0.file.as_deref().unwrap_or_default(), self.0.function.as_deref().unwrap_or_default());
        function.starts_with("_cgo_")
            || function.contains("._Cfunc_")
            || (function.starts_with("runtime.") && (file.ends_with(".go") || file.ends_with(".s") || file.is_empty()))
    }

    pub(crate) fn is_script(self) -> bool {
        self.0.file.as_ref() == Some(&self.0.module)
    }

    /// A binding, code that one has generated, or Python's standard library.
    fn is_below_script(self) -> bool {
        let path = self.0.module.as_str();
        let is_in_python = path.contains("/lib/python3") || path.contains("/lib64/python3");
        SCRIPT_BINDINGS.iter().any(|part| path.contains(part))
            || (path.starts_with('<') && !TYPED_SCRIPTS.iter().any(|name| path.starts_with(name)))
            || (is_in_python && !path.contains("-packages/"))
    }

    pub fn is_programs_own(self) -> bool {
        let function = self.0.function.as_deref().unwrap_or_default();
        // A C++ template's name starts with its return type, and a Rust trait method's with `<`.
        let mut names = function.trim_start_matches('<').split(['(', '<']).next().unwrap_or_default().rsplit(' ');
        let is_binding = |name: &str| BINDING_FUNCTIONS.iter().any(|prefix| name.starts_with(prefix));
        let (file, module) = (self.0.file.as_deref().unwrap_or_default().replace('\\', "/"), file_name(&self.0.module));
        !(names.any(is_binding)
            || self.is_below_script()
            || self.is_below_go()
            || patterns::is_wrapper(self.0)
            || function == "_start"
            || BINDING_HEADERS.contains(&file_name(&file))
            || FOREIGN_FOLDERS.iter().any(|folder| file.contains(folder))
            || RUNTIME_MODULES.iter().any(|name| module.starts_with(name))
            || WINDOWS_RUNTIME_MODULES.iter().any(|name| module.eq_ignore_ascii_case(name)))
    }
}

/// `app.c:71`, or `main (app+0x11c9)` with no debug information. The alternate form has the file's whole path.
impl std::fmt::Display for Site<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Frame { module, offset, line, .. } = self.0;
        match (&self.0.file, self.short_function()) {
            (Some(file), _) if f.alternate() => write!(f, "{file}:{line}"),
            (Some(file), _) => write!(f, "{}:{line}", file_name(file)),
            (None, Some(function)) => write!(f, "{function} ({}+{offset:#x})", file_name(module)),
            (None, None) => write!(f, "{}+{offset:#x}", file_name(module)),
        }
    }
}

/// A trace may come from another system, so both separators count.
pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

fn shorten(function: &str) -> Cow<'_, str> {
    // Go writes a method as `main.(*Type).method`, and Python a module's code as `<module>`.
    let is_plain = !function.contains(['(', '<', ' '])
        || function.contains(".(")
        || !function.contains("::") && function.starts_with('<');
    if is_plain && function.len() <= MAX_SHORT_NAME_BYTES {
        return function.into();
    }
    // Rust writes a trait's method as `<Type as Trait>::method`.
    let method =
        function.strip_prefix('<').and_then(|rest| Some((rest.split_once(" as ")?.0, rest.rsplit_once(">::")?.1)));
    let whole =
        method.map_or_else(|| function.replace("(anonymous namespace)::", ""), |(of, name)| format!("{of}::{name}"));
    let (mut kept, mut depth) = (String::new(), 0usize);
    for letter in whole.chars() {
        let is_operator = depth == 0 && kept.trim_end_matches(['<', '>', '-', '=']).ends_with("operator");
        match letter {
            '<' | '>' if is_operator => kept.push(letter),
            '<' | '(' | '[' => depth += 1,
            '>' | ')' | ']' => depth = depth.saturating_sub(1),
            _ if depth == 0 => kept.push(letter),
            _ => {}
        }
    }
    let kept = kept.replace(" const::", "::");
    let name =
        kept.split(' ').rfind(|word| !matches!(*word, "" | "const" | "volatile" | "&" | "&&")).unwrap_or(function);
    match name.len().checked_sub(MAX_SHORT_NAME_BYTES) {
        Some(excess @ 1..) => format!("…{}", &name[name.ceil_char_boundary(excess)..]).into(),
        _ => name.to_owned().into(),
    }
}

#[cfg(test)]
mod tests {
    use super::shorten;

    #[test]
    fn a_short_name_keeps_its_scopes_and_nothing_else() {
        for (long, short) in [
            ("main", "main"),
            ("<module>", "<module>"),
            ("main.(*Pipe).run", "main.(*Pipe).run"),
            ("gpu::Array::download(void*, bool) const", "gpu::Array::download"),
            ("std::vector<int, std::allocator<int> > gpu::Tree<float>::build<2ul>(int (*)(int))", "gpu::Tree::build"),
            ("(anonymous namespace)::launch(int) [clone .isra.0]", "launch"),
            ("gpu::Stream::operator<<(int)", "gpu::Stream::operator<<"),
            ("run(int) const::{lambda(int)#1}::operator()(int) const", "run::{lambda#1}::operator"),
            ("<app::Pipe<T> as app::Stage<u8>>::run", "app::Pipe::run"),
        ] {
            assert_eq!(shorten(long), short);
        }
        assert_eq!(shorten(&format!("{}last()", "scope::".repeat(100))).chars().count(), 81);
    }
}
