//! How to get a program that the host lacks.

pub(crate) fn installing(program: &str) -> String {
    let package = match program {
        "ctest" => "cmake",
        "ninja" => "ninja-build",
        "qemu-system-i386" | "qemu-system-x86_64" | "qemu-kvm" | "kvm" => "qemu-system-x86",
        "qemu-system-aarch64" => "qemu-system-arm",
        other => other,
    };
    format!("install it and put it on the PATH; on Debian or Ubuntu: `apt-get install {package}`")
}
