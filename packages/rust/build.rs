//! Links `libstrew.a`: the one that pkg-config finds, or else one built from this checkout.
//!
//! It is linked statically because Cargo does not pass a dependency's run-time search path on.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

fn main() {
    let libdir = find_installed().unwrap_or_else(build_checkout);
    let package_file = libdir.join("pkgconfig/strew.pc");
    let package = fs::read_to_string(&package_file)
        .unwrap_or_else(|error| panic!("cannot read {}: {error}", package_file.display()));
    let system_libraries = package
        .lines()
        .find_map(|line| line.strip_prefix("Libs.private:"))
        .unwrap_or_else(|| {
            panic!(
                "the strew in {} is too old for this crate; install it again, \
                 or set PKG_CONFIG=false to build the checkout",
                libdir.display()
            )
        });

    println!("cargo:rustc-link-search=native={}", libdir.display());
    println!("cargo:rustc-link-lib=static=strew");
    for flag in system_libraries.split_whitespace() {
        if let Some(folder) = flag.strip_prefix("-L") {
            println!("cargo:rustc-link-search=native={folder}");
        } else if let Some(library) = flag.strip_prefix("-l") {
            println!("cargo:rustc-link-lib={library}");
        }
    }
}

/// Returns the folder that holds the installed library.
fn find_installed() -> Option<PathBuf> {
    // pkg-config reads these itself.
    setting("PKG_CONFIG_PATH");
    setting("PKG_CONFIG_LIBDIR");
    let found = Command::new(setting("PKG_CONFIG").unwrap_or_else(|| "pkg-config".into()))
        .arg("--variable=libdir")
        .arg(concat!("strew >= ", env!("CARGO_PKG_VERSION")))
        .output()
        .ok()
        .filter(|output| output.status.success())?;
    // Some versions escape a space.
    let libdir = String::from_utf8_lossy(&found.stdout).replace("\\ ", " ");
    let libdir = PathBuf::from(libdir.trim_end());
    watch(&libdir.join("libstrew.a"));
    Some(libdir)
}

/// Builds and installs the library, and returns the folder that holds it.
fn build_checkout() -> PathBuf {
    let checkout = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    for part in ["CMakeLists.txt", "include", "src"] {
        watch(&checkout.join(part));
    }
    let prefix = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR"));
    let tree = setting("STREW_BUILD_DIR").map_or_else(|| prefix.join("build"), PathBuf::from);
    assert!(
        tree.is_absolute(),
        "STREW_BUILD_DIR must be an absolute path"
    );
    let arguments = setting("CMAKE_ARGS").unwrap_or_default();
    let jobs = env::var("NUM_JOBS").expect("Cargo sets NUM_JOBS");

    run(cmake("-S", &checkout)
        .arg("-B")
        .arg(&tree)
        .args(["-DSTREW_CUDA=OFF", "-DCMAKE_INSTALL_LIBDIR=lib"])
        .args(arguments.split_whitespace()));
    run(cmake("--build", &tree).args(["--parallel", &jobs]).args([
        "--target",
        "strew_shared",
        "strew_archive",
    ]));
    // A packager sets DESTDIR for the final program, and it would divert this install too.
    run(cmake("--install", &tree)
        .env_remove("DESTDIR")
        .args(["--component", "library", "--prefix"])
        .arg(&prefix));
    prefix.join("lib")
}

fn cmake(mode: &str, folder: &Path) -> Command {
    let mut command = Command::new("cmake");
    command.arg(mode).arg(folder);
    command
}

fn run(command: &mut Command) {
    let problem = match command.status() {
        Ok(status) if status.success() => return,
        Ok(status) => status.to_string(),
        Err(error) => error.to_string(),
    };
    panic!(
        "pkg-config finds no strew, and building it failed; that needs CMake 3.24 and a C++20 \
         compiler\n{command:?}: {problem}"
    );
}

/// Reads an environment variable, and has Cargo run this script again when it changes.
fn setting(name: &str) -> Option<String> {
    println!("cargo:rerun-if-env-changed={name}");
    env::var(name).ok()
}

fn watch(path: &Path) {
    println!("cargo:rerun-if-changed={}", path.display());
}
