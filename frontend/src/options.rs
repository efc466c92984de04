//! The options of `clBuildProgram`, `clCompileProgram` and `clLinkProgram`.

use std::iter::Peekable;
use std::path::Path;

use clinker_translator::MathOptions;

use crate::{Error, Language, Version, macros, tuning, words};

/// Parsed options. Two values that compare equal compile alike.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Options {
    /// Macros, include paths, warnings and floating-point flags, in order, each one argument of clang's.
    clang_arguments: Vec<String>,
    /// The files of `-include`.
    first_includes: Vec<String>,
    notes: String,
    for_linking: bool,
    language: Option<Language>,
    math: MathOptions,
    uniform_work_groups: bool,
    debugging: bool,
    kernel_arg_info: bool,
    create_library: bool,
    enable_link_options: bool,
}

/// The options that the linker shares with the compiler.
const LINK_OPTIONS: [&str; 8] = [
    "-cl-denorms-are-zero",
    "-cl-no-signed-zeros",
    "-cl-no-signed-zeroes",
    "-cl-unsafe-math-optimizations",
    "-cl-finite-math-only",
    "-cl-fast-relaxed-math",
    "-cl-no-subgroup-ifp",
    "-cl-kernel-arg-info",
];

impl Options {
    /// Parses the options of a build or a compilation.
    pub fn parse(text: &str) -> Result<Self, Error> {
        let mut options = Self::default();
        let mut words = words::split(text).map_err(Error::InvalidOptions)?.into_iter().peekable();
        while let Some(word) = words.next() {
            let Some(flag) = ["-D", "-U"].into_iter().chain(words::PATH_OPTIONS).find(|flag| word.starts_with(flag))
            else {
                match tuning::is_tuning(&word) {
                    true => options.ignore(&word, &mut words),
                    false => options.set_flag(&word)?,
                }
                continue;
            };
            let mut value = if word == flag { words.next().unwrap_or_default() } else { word[flag.len()..].to_owned() };
            // A macro's text or a path may have unquoted spaces: it runs on until the next option.
            while words::PATH_OPTIONS.contains(&flag) || value.contains(['=', '(']) {
                let in_parentheses = flag == "-D" && macros::has_open_parenthesis(&value);
                let Some(more) = words.next_if(|next| !is_option(next, in_parentheses)) else { break };
                value.push(' ');
                value.push_str(&more);
            }
            options.set_value(flag, value)?;
        }
        Ok(options)
    }

    /// Parses the options of `clLinkProgram`.
    pub fn parse_link(text: &str) -> Result<Self, Error> {
        let mut options = Self::default();
        let mut words = words::split(text).map_err(Error::InvalidOptions)?.into_iter().peekable();
        while let Some(word) = words.next() {
            match word.as_str() {
                "-create-library" => options.create_library = true,
                "-enable-link-options" => options.enable_link_options = true,
                flag if LINK_OPTIONS.contains(&flag) => options.set_flag(flag)?,
                flag if tuning::is_tuning(flag) => options.ignore(flag, &mut words),
                _ => return Err(Error::InvalidOptions(format!("`{word}` is not a linker option"))),
            }
        }
        if options.enable_link_options && !options.create_library {
            return Err(Error::InvalidOptions("-enable-link-options needs -create-library".into()));
        }
        Ok(options)
    }

    fn set_value(&mut self, flag: &str, value: String) -> Result<(), Error> {
        let is_name = value.starts_with(|c: char| c.is_alphabetic() || c == '_' || c == '$');
        let (wanted, fits) = match flag {
            "-D" | "-U" => ("a macro name", is_name),
            "-include" => ("a file", !value.contains(['"', '\n', '\r'])),
            _ => ("a directory", true),
        };
        if !fits || value.is_empty() || value.contains('\0') {
            return Err(Error::InvalidOptions(format!("{flag} needs {wanted}, not `{value}`")));
        }
        match flag {
            "-include" => self.first_includes.push(value),
            "-D" => {
                self.notes.extend(macros::doubt(&value).map(|doubt| format!("warning: {doubt}\n")));
                // Clang would drop all but the first line.
                self.clang_arguments.push(format!("-D{}", value.replace(['\n', '\r'], " ")));
            }
            _ => self.clang_arguments.push(format!("{flag}{value}")),
        }
        Ok(())
    }

    fn ignore(&mut self, option: &str, words: &mut Peekable<impl Iterator<Item = String>>) {
        let value = words.next_if(|next| tuning::is_value(option, next)).map(|value| format!(" {value}"));
        self.notes +=
            &format!("note: `{option}{}` tunes another compiler, and is ignored\n", value.unwrap_or_default());
    }

    fn set_flag(&mut self, flag: &str) -> Result<(), Error> {
        match flag {
            "-cl-mad-enable" => self.math.mad_enable = true,
            "-cl-fp32-correctly-rounded-divide-sqrt" => self.math.exact_divide_sqrt = true,
            "-cl-uniform-work-group-size" => self.uniform_work_groups = true,
            "-cl-kernel-arg-info" => self.kernel_arg_info = true,
            "-cl-unsafe-math-optimizations" | "-cl-fast-relaxed-math" => {
                self.math.mad_enable = true;
                self.math.relaxed = true;
                self.clang_arguments.push(flag.into());
            }
            "-cl-single-precision-constant" | "-cl-finite-math-only" | "-w" => self.clang_arguments.push(flag.into()),
            // Permissions and hints that change nothing here.
            "-cl-denorms-are-zero" | "-cl-no-signed-zeros" | "-cl-no-signed-zeroes" | "-cl-no-subgroup-ifp" => {}
            "-g" => self.debugging = true,
            "-cl-opt-disable" | "-cl-strict-aliasing" | "-O0" | "-O1" | "-O2" | "-O3" | "" => {}
            _ if flag.len() > 2 && flag.starts_with("-W") && !flag.contains(',') => {
                self.clang_arguments.push(flag.into());
            }
            _ if let Some(name) = flag.strip_prefix("-cl-std=") => self.language = Some(parse_language(name)?),
            _ => return Err(Error::InvalidOptions(format!("`{flag}` is not a compiler option"))),
        }
        Ok(())
    }

    /// Adds `folder` after those that `-I` named.
    pub fn with_include_folder(mut self, folder: &str) -> Self {
        self.clang_arguments.push(format!("-I{folder}"));
        self
    }

    /// Makes the result an input for the linker, which keeps the `extern inline` functions that it does not call.
    pub fn for_linking(self) -> Self {
        Self { for_linking: true, ..self }
    }

    /// Lines for the build log about options that are ignored or doubtful.
    pub fn notes(&self) -> &str {
        &self.notes
    }

    /// What the translator needs to know of the floating-point options.
    pub fn math(&self) -> MathOptions {
        self.math
    }

    /// `-cl-std`, or OpenCL C 1.2.
    pub fn language(&self) -> Language {
        self.language.unwrap_or(Language::C(Version::new(1, 2)))
    }

    /// Whether a kernel compiled from source needs a global size that is a multiple of its local size.
    pub fn uniform_work_groups(&self) -> bool {
        self.uniform_work_groups || self.language().c_version().major < 2
    }

    /// Whether `-g` was given, which makes a failed `enqueue_kernel` name its cause.
    pub fn debugging(&self) -> bool {
        self.debugging
    }

    /// Whether `-cl-uniform-work-group-size` was given, which is all that counts for a program made from IL.
    pub fn uniform_work_groups_requested(&self) -> bool {
        self.uniform_work_groups
    }

    /// `-cl-kernel-arg-info`. The SPIR-V holds the information either way.
    pub fn kernel_arg_info(&self) -> bool {
        self.kernel_arg_info
    }

    /// `-create-library`.
    pub fn create_library(&self) -> bool {
        self.create_library
    }

    /// `-enable-link-options`.
    pub fn enable_link_options(&self) -> bool {
        self.enable_link_options
    }

    pub(crate) fn names_language(&self) -> bool {
        self.language.is_some()
    }

    pub(crate) fn is_for_linking(&self) -> bool {
        self.for_linking
    }

    pub(crate) fn clang_arguments(&self) -> &[String] {
        &self.clang_arguments
    }

    pub(crate) fn first_includes(&self) -> &[String] {
        &self.first_includes
    }

    /// The folders of `-I` and `-isystem`.
    pub(crate) fn search_path(&self) -> impl Iterator<Item = &Path> {
        let folders = self.clang_arguments.iter().map(|word| word.strip_prefix("-I").or(word.strip_prefix("-isystem")));
        folders.flatten().map(Path::new)
    }
}

/// Tells an option from more of a value, such as `-1`, or `-b` in `(a -b)`.
fn is_option(word: &str, in_parentheses: bool) -> bool {
    if in_parentheses {
        return word.starts_with("-cl-") || word == "-D" || word == "-I";
    }
    words::is_option(word)
}

fn parse_language(name: &str) -> Result<Language, Error> {
    Language::named(name)
        .ok_or_else(|| Error::InvalidOptions(format!("`{name}` is not a version of OpenCL C or of C++ for OpenCL")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_reach_clang_as_text() {
        let cases: &[(&str, &[&str])] = &[
            ("  -DA\t-D B=2\n-U C ", &["-DA", "-DB=2", "-UC"]),
            (r#"-D X="a b" -D "Y=c d" -D'Z=e f'"#, &["-DX=a b", "-DY=c d", "-DZ=e f"]),
            ("-D T=unsigned int -w", &["-DT=unsigned int", "-w"]),
            ("-DX=(a -b) -DY=a - 1 -DZ=2 -1", &["-DX=(a -b)", "-DY=a - 1", "-DZ=2 -1"]),
            ("-D F(a, b)=a+b -D S(x)=#x", &["-DF(a, b)=a+b", "-DS(x)=#x"]),
            (r#"-DS=\"text\" -DT="\"a b\n\"""#, &[r#"-DS="text""#, r#"-DT="a b\n""#]),
            (r#"-DA='a' -DB=' ' -DC='"' -DD='\n'"#, &["-DA='a'", "-DB=' '", r#"-DC='"'"#, r"-DD='\n'"]),
            ("-DX=$(id);`id`", &["-DX=$(id);`id`"]),
            (r#"-I "C:\My Files\" -I C:\cl\ -w"#, &[r"-IC:\My Files\", r"-IC:\cl\", "-w"]),
            (r"-I /a\ b -I'/c d'", &["-I/a b", "-I/c d"]),
            ("-I /home/a b/it's (1 -DX", &["-I/home/a b/it's (1", "-DX"]),
            ("-I @file", &["-I@file"]),
            ("-DEMPTY= -DÉ=é", &["-DEMPTY=", "-DÉ=é"]),
            ("-Werror -Wno-unused", &["-Werror", "-Wno-unused"]),
            ("", &[]),
            ("-DV='3 + 4' -D W='(1<<3)' -DT='unsigned int'", &["-DV=3 + 4", "-DW=(1<<3)", "-DT=unsigned int"]),
            (r#"-DS='"a  b"' -DN='12' -DE='' -D'F(x)'='x -y'"#, &[r#"-DS="a  b""#, "-DN=12", "-DE=", "-DF(x)=x -y"]),
            ("'-DA=1 + 2' -DB=2*'(3 + 4)' -U 'C' -DD='a\nb'", &["-DA=1 + 2", "-DB=2*(3 + 4)", "-UC", "-DD=a b"]),
            (r"-DA='\x41' -DB='\101' -DC='\'' -DD=\'d\'", &[r"-DA='\x41'", r"-DB='\101'", r"-DC='\''", "-DD='d'"]),
            ("-DA=c == 'a' -DB='(' -DC=f('a','b')", &["-DA=c == 'a'", "-DB='('", "-DC=f('a','b')"]),
            (r#"'-DA='"'"'a'"'"'' -DS=\"it is 'Al's\""#, &["-DA='a'", r#"-DS="it is 'Al's""#]),
            (
                "-I/a/'b c'/d -isystem '/e f' -isystem/g's -DA='a'",
                &["-I/a/b c/d", "-isystem/e f", "-isystem/g's", "-DA='a'"],
            ),
        ];
        for &(text, arguments) in cases {
            assert_eq!(Options::parse(text).unwrap().clang_arguments, arguments, "{text}");
        }
    }

    #[test]
    fn foreign_options_are_rejected() {
        let cases = "-bogus|word|-DA word|-D|-I|-D 1|-D \"A|-cl-std=CL9.9|-cl-std=CLC++2|-cl-std=|-Xclang -load|-o x|@file|-Wp,-MD,x";
        for text in cases.split('|').chain(["-create-library", "-include", "-ffast-math", "-cl-nv-verbose word"]) {
            assert!(matches!(Options::parse(text), Err(Error::InvalidOptions(_))), "{text}");
        }
        for text in ["-DA", "-cl-std=CL1.2", "-enable-link-options"] {
            assert!(matches!(Options::parse_link(text), Err(Error::InvalidOptions(_))), "{text}");
        }
    }

    #[test]
    fn a_doubtful_quote_is_named() {
        for text in ["-DV='3 + 4", "-DV=3' -w", "-I'/a b", "-DV='a'b'", "-DV=\"3"] {
            assert!(Options::parse(text).unwrap_err().to_string().contains("the quote ("), "{text}");
        }
        for text in ["-DV='3'", "-D \"V='3 + 4'\"", r"-DV=1+\'ab\'"] {
            assert!(Options::parse(text).unwrap().notes().contains("the quotes (')"), "{text}");
        }
        assert_eq!(Options::parse(r#"-DA='a' -DB=c-'0' -DC='12' -DS='"\"'"'ab'"'"'"#).unwrap().notes(), "");
    }

    #[test]
    fn tuning_options_are_noted() {
        let text = "-cl-nv-maxrregcount 32 -cl-nv-arch sm_80 -cl-nv-opt-level=3 -O5 -fno-bin-source -cl-intel-no-spill";
        for options in [Options::parse(text).unwrap(), Options::parse_link(text).unwrap()] {
            assert_eq!(options.notes().split('`').skip(1).step_by(2).collect::<Vec<_>>().join(" "), text);
            assert_eq!(Options { notes: String::new(), ..options }, Options::default());
        }
    }

    #[test]
    fn flags_are_reported() {
        let plain = Options::parse("").unwrap();
        assert!(plain.uniform_work_groups() && !plain.math().relaxed && !plain.kernel_arg_info());
        let options = Options::parse("-cl-std=CL3.0 -cl-fast-relaxed-math -cl-kernel-arg-info").unwrap();
        assert_eq!(options.language(), Language::C(Version::new(3, 0)));
        assert!(!options.uniform_work_groups() && options.math().relaxed && options.kernel_arg_info());
        let link = Options::parse_link("-create-library -enable-link-options").unwrap();
        assert!(link.create_library() && link.enable_link_options());
    }
}
