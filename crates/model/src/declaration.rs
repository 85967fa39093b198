//! Reads a kernel's parameters from its declaration, for a runtime that keeps no description of them.
//!
//! There is no preprocessor here. A parameter is described only if its own words say that it is global or constant
//! memory, and nothing is if the source declares the kernel in more than one way.

use clscope_trace::KernelParameter;
use clscope_trace::cl::*;

/// `None` unless the kernel is declared plainly, with `count` parameters.
pub fn parameters(source: &[u8], kernel: &str, count: usize) -> Option<Vec<Option<KernelParameter>>> {
    let source = String::from_utf8_lossy(source);
    let tokens = tokens(&source);
    let starts = tokens.windows(3).enumerate().filter(|(_, window)| **window == ["void", kernel, "("]);
    let mut lists = starts.map(|(at, _)| tokens[at + 3..].split(|token| *token == ")").next().unwrap_or_default());
    let list = lists
        .next()
        .filter(|list| !list.contains(&"#") && !list.contains(&"(") && lists.all(|other| other == *list))?;
    let redefines_const = tokens.windows(2).any(|window| window == ["define", "const"]);
    let parameters: Vec<_> = list.split(|token| *token == ",").map(parameter).collect();
    (parameters.len() == count && !redefines_const).then_some(parameters)
}

fn parameter(tokens: &[&str]) -> Option<KernelParameter> {
    // What follows the star qualifies the pointer, and not the memory.
    let pointee = tokens.split(|token| *token == "*").next()?;
    let has = |word: &str| pointee.iter().any(|token| token.trim_start_matches("__") == word);
    let access_qualifier = match (has("read_only"), has("write_only")) {
        (true, _) => CL_KERNEL_ARG_ACCESS_READ_ONLY,
        (_, true) => CL_KERNEL_ARG_ACCESS_WRITE_ONLY,
        _ if has("global") || has("constant") => CL_KERNEL_ARG_ACCESS_NONE,
        _ => return None,
    };
    Some(KernelParameter {
        name: tokens.last()?.to_string(),
        type_name: String::new(),
        address_qualifier: if has("constant") { CL_KERNEL_ARG_ADDRESS_CONSTANT } else { CL_KERNEL_ARG_ADDRESS_GLOBAL },
        access_qualifier,
        type_qualifier: if has("const") { CL_KERNEL_ARG_TYPE_CONST } else { 0 },
    })
}

/// Words and single marks, without comments.
fn tokens(mut source: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    while let Some(first) = source.chars().next() {
        let after = |end: &str| source[2..].find(end).map_or(source.len(), |at| 2 + at + end.len());
        let (length, counts) = match source.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(source.len()) {
            0 if source.starts_with("//") => (after("\n"), false),
            0 if source.starts_with("/*") => (after("*/"), false),
            0 => (first.len_utf8(), !first.is_whitespace()),
            word => (word, true),
        };
        tokens.extend(counts.then(|| &source[..length]));
        source = &source[length..];
    }
    tokens
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Function, Mode};

    fn modes(source: &[u8], count: usize) -> Option<Vec<Mode>> {
        let function = Function { name: String::new(), program: None, parameters: parameters(source, "k", count)? };
        Some((0..count).map(|index| function.allowed_access(index)).collect())
    }

    #[test]
    fn only_the_memorys_own_qualifiers_count() {
        let source =
            b"\xef\xbb\xbf// void k(caf\xe9)\r\n__kernel void k(__global const int *a, global int *const b,\r\n\
            global /* const, */ int *c, constant int *d, __write_only image2d_t e, INPUT f) {}";
        let (read, write, either) = (Mode::Read, Mode::Write, Mode::ReadWrite);
        assert_eq!(modes(source, 6).unwrap(), [read, either, either, read, write, either]);
    }

    #[test]
    fn a_declaration_that_needs_a_preprocessor_gives_nothing() {
        let sources = [
            "#if A\nkernel void k(global const int *a)\n#else\nkernel void k(global int *a)\n#endif\n{}",
            "kernel void k(\n#if A\nconst\n#endif\nglobal int *a) {}",
            "#define const\nkernel void k(global const int *a) {}",
            "kernel void k(global const int *a, int b) {}",
        ];
        assert_eq!(sources.map(|source| modes(source.as_bytes(), 1)), [None, None, None, None]);
    }
}
