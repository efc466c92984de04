//! How to get a clang on this system.

use std::fs;

/// The releases of Debian and Ubuntu whose default clang is too old, and the package to take instead, if there is one.
const PACKAGES: [(&str, &str); 4] = [("bullseye", "clang-16"), ("bookworm", "clang-22"), ("focal", ""), ("jammy", "")];
const ELSEWHERE: &str = "conda install -c conda-forge clang-22";

/// The command that installs a clang that Clinker works with.
pub fn install_command() -> String {
    match std::env::consts::OS {
        "linux" => for_release(&fs::read_to_string("/etc/os-release").unwrap_or_default()),
        "android" => "pkg install clang".into(),
        // Neither puts it on `PATH`.
        "macos" => "brew install llvm && export CLINKER_CLANG=$(brew --prefix llvm)/bin/clang".into(),
        "windows" => r"winget install LLVM.LLVM && set CLINKER_CLANG=%ProgramFiles%\LLVM\bin\clang.exe".into(),
        _ => ELSEWHERE.into(),
    }
}

fn for_release(description: &str) -> String {
    let values = |keys: [&'static str; 2]| {
        let fields = description.lines().filter_map(|line| line.split_once('='));
        fields
            .filter(move |(key, _)| keys.contains(key))
            .flat_map(|(_, value)| value.trim_matches(['"', '\'']).split(' '))
    };
    let is_release = |name| values(["VERSION_CODENAME", "UBUNTU_CODENAME"]).any(|value| value == name);
    let install = values(["ID", "ID_LIKE"]).find_map(|family| match family {
        "debian" | "ubuntu" => Some("sudo apt install"),
        "fedora" | "rhel" => Some("sudo dnf install"),
        "arch" => Some("sudo pacman -S"),
        "suse" | "opensuse" => Some("sudo zypper install"),
        "alpine" => Some("sudo apk add"),
        _ => None,
    });
    // In later releases, and in other distributions, the default version will do.
    let package = PACKAGES.iter().find(|(name, _)| is_release(*name)).map_or("clang", |(_, package)| package);
    install.filter(|_| !package.is_empty()).map_or(ELSEWHERE.into(), |install| format!("{install} {package}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_distribution_is_told_its_own_package() {
        let cases = [
            ("ID=debian\nVERSION_CODENAME=bookworm", "sudo apt install clang-22"),
            ("ID=debian\nVERSION_CODENAME=trixie", "sudo apt install clang"),
            ("ID=linuxmint\nID_LIKE=\"ubuntu debian\"\nVERSION_CODENAME=vera\nUBUNTU_CODENAME=jammy", ELSEWHERE),
            ("ID=\"rocky\"\nID_LIKE=\"rhel centos fedora\"", "sudo dnf install clang"),
            ("", ELSEWHERE),
        ];
        for (description, command) in cases {
            assert_eq!(for_release(description), command);
        }
    }
}
