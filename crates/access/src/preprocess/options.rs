//! The build options that bear on preprocessing.

#[derive(Default)]
pub struct Options {
    /// `-D` and `-U`, in order, each as the directive that it stands for.
    pub directives: Vec<String>,
    pub include_folders: Vec<String>,
    /// `-include`.
    pub first_includes: Vec<String>,
    /// `-cl-std`, as `__OPENCL_C_VERSION__` has it.
    pub standard: Option<u32>,
    pub fast_relaxed_math: bool,
}

impl Options {
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut options = Self::default();
        let mut words = words(text).into_iter();
        while let Some(word) = words.next() {
            let mut value_of = |flag: &str| match word.strip_prefix(flag)? {
                "" => words.next(),
                joined => Some(joined.to_owned()),
            };
            if let Some(definition) = value_of("-D") {
                let (name, body) = definition.split_once('=').unwrap_or((&definition, "1"));
                options.directives.push(format!("#define {name} {}", body.lines().next().unwrap_or("")));
            } else if let Some(name) = value_of("-U") {
                options.directives.push(format!("#undef {name}"));
            } else if let Some(folder) = value_of("-I") {
                options.include_folders.push(folder.trim_matches(['\'', '"']).to_owned());
            } else if let Some(file) = value_of("-include") {
                options.first_includes.push(file);
            } else if let Some(standard) = value_of("-cl-std=").or_else(|| value_of("-x")) {
                if standard.contains("++") {
                    return Err("it is C++".into());
                }
                options.standard = version_in(&standard).or(options.standard);
            } else if word == "-cl-fast-relaxed-math" {
                options.fast_relaxed_math = true;
            } else if ["@", "-imacros", "-isystem", "-iquote", "-Wp,"].iter().any(|flag| word.starts_with(flag)) {
                return Err(format!("the option `{word}` may define macros or find headers"));
            }
        }
        Ok(options)
    }
}

/// 120 for "CL1.2", "OpenCL 1.2 pocl" and the like.
pub fn version_in(text: &str) -> Option<u32> {
    text.as_bytes().windows(3).find_map(|window| match *window {
        [major @ b'1'..=b'9', b'.', minor @ b'0'..=b'9'] => {
            Some(u32::from(major - b'0') * 100 + u32::from(minor - b'0') * 10)
        }
        _ => None,
    })
}

/// Splits at white space outside double quotes. Any other backslash stays, since it may be part of a Windows path.
fn words(text: &str) -> Vec<String> {
    let (mut words, mut word, mut quoted) = (Vec::new(), String::new(), false);
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            '\\' => word.push(characters.next_if(|next| matches!(next, '"' | ' ')).unwrap_or('\\')),
            '"' => quoted = !quoted,
            ' ' | '\t'..='\r' | '\0' if !quoted => words.push(std::mem::take(&mut word)),
            _ => word.push(character),
        }
    }
    words.push(word);
    words.retain(|word| !word.is_empty());
    words
}
