//! Links FAISS's numerical libraries statically if their archives are installed, so that the binary does not require
//! them at run time.

use std::error::Error;

#[cfg(target_os = "linux")]
fn main() -> Result<(), Box<dyn Error>> {
    use std::path::PathBuf;
    use std::process::Command;
    use std::{env, fs};

    /// Pairs of a library name that is passed to the linker and the archive that provides it. All have a BSD licence or
    /// GCC's runtime exception. libquadmath is omitted: it is under the LGPL, and is not needed.
    const LIBRARIES: [(&str, &str); 5] = [
        ("blas", "openblas"),
        ("lapack", "openblas"),
        ("openblas", "openblas"),
        ("gomp", "gomp"),
        ("gfortran", "gfortran"),
    ];

    println!("cargo::rerun-if-changed=build.rs");
    let find_archive = |name: &str| {
        let output = Command::new("cc").arg(format!("-print-file-name=lib{name}.a")).output().ok()?;
        // If the archive is not found, the compiler prints its name without a directory.
        Some(PathBuf::from(String::from_utf8(output.stdout).ok()?.trim())).filter(|path| path.is_absolute())
    };
    let archives: Option<Vec<PathBuf>> = LIBRARIES.iter().map(|(_, archive_name)| find_archive(archive_name)).collect();
    let is_native = env::var("HOST")? == env::var("TARGET")?;
    let Some(archives) = archives.filter(|_| is_native) else { return Ok(()) };

    // The `faiss` crate requests shared libraries, but the linker uses an archive that is earlier in its search path.
    let output_directory = PathBuf::from(env::var("OUT_DIR")?);
    for ((name, _), archive) in LIBRARIES.iter().zip(archives) {
        let symlink_path = output_directory.join(format!("lib{name}.a"));
        _ = fs::remove_file(&symlink_path);
        std::os::unix::fs::symlink(archive, symlink_path)?;
    }
    println!("cargo::rustc-link-search=native={}", output_directory.display());
    println!("cargo::rustc-link-lib=gfortran");
    Ok(())
}

#[cfg(not(target_os = "linux"))]
fn main() -> Result<(), Box<dyn Error>> {
    Ok(())
}
