//! Warns about a set that can pass though the kernel did nothing: on an echo, or on the firmware's output.

use super::examples;
use super::pool::Pool;
use super::remark::Remark;
use super::synthetic::{RepeatedLine, Synthetic};
use crate::markers::judge::verdict::{self, SetJudgement};
use crate::markers::logs::{CUT_LINE, Log, TIMED_OUT};
use crate::markers::matching::grep::Matching;
use crate::markers::set::{Echo, Marker, MarkerSet};
use crate::support::error::Result;

const SEABIOS: &str = "\
SeaBIOS (version 1.16.2-debian-1.16.2-1)
Booting from Hard Disk...
Booting from Floppy...
Booting from DVD/CD...
Booting from ROM...";

const IPXE: &str = "\
iPXE (http://ipxe.org) 00:03.0 CA00 PCI2.10 PnP PMM+06FCF160+06F0F160 CA00
Press Ctrl-B to configure iPXE (PCI 00:03.0)...
Boot failed: could not read the boot disk
iPXE (PCI 00:03.0) starting execution...ok
iPXE initialising devices...ok
iPXE 1.0.0+git-20190125.36a4c85-5.1 -- Open Source Network Boot Firmware -- http://ipxe.org
Features: DNS HTTP iSCSI NFS TFTP AoE ELF MBOOT PXE bzImage Menu PXEXT
net0: 52:54:00:12:34:56 using 82540em on 0000:00:03.0 (open)
  [Link:up, TX:0 TXE:0 RX:0 RXE:0]
Configuring (net0 52:54:00:12:34:56)...... ok
No bootable device.";

const OPENSBI: &str = "\
OpenSBI v1.1
Platform Name             : riscv-virtio,qemu
Platform Features         : medeleg
Platform HART Count       : 1
Platform IPI Device       : aclint-mswi
Platform Timer Device     : aclint-mtimer @ 10000000Hz
Platform Console Device   : uart8250
Platform Reboot Device    : sifive_test
Platform Shutdown Device  : sifive_test
Firmware Base             : 0x80000000
Firmware Size             : 288 KB
Runtime SBI Version       : 1.0
Domain0 Name              : root
Domain0 Boot HART         : 0
Domain0 Next Address      : 0x0000000080200000
Domain0 Next Mode         : S-mode
Domain0 SysReset          : yes
Boot HART ID              : 0
Boot HART Base ISA        : rv64imafdch
Boot HART ISA Extensions  : time,sstc
Boot HART PMP Count       : 16";

const EDK2: &str = "\
BdsDxe: loading Boot0001 \"UEFI QEMU HARDDISK QM00001 \" from PciRoot(0x0)/Pci(0x1,0x1)/Ata(Primary,Master,0x0)
BdsDxe: starting Boot0001 \"UEFI QEMU HARDDISK QM00001 \" from PciRoot(0x0)/Pci(0x1,0x1)/Ata(Primary,Master,0x0)
>>Start PXE over IPv4.
UEFI Interactive Shell v2.2
EDK II
Mapping table
Press ESC in 1 seconds to skip startup.nsh or any other key to continue.
Shell> ";

const U_BOOT: &str = "\
U-Boot 2023.01 (Jan 18 2023 - 04:24:23 +0000)
CPU:   rv64imafdch
Model: riscv-virtio,qemu
DRAM:  128 MiB
Core:  26 devices, 13 uclasses, devicetree: board
Flash: 32 MiB
Loading Environment from nowhere... OK
In:    serial@10000000
Net:   No ethernet found.
Hit any key to stop autoboot:  0
Starting kernel ...
=> ";

/// Each firmware with typical output, and whether that shows on the text screen too.
const FIRMWARE: &[(&str, &[&str], bool)] = &[
    ("SeaBIOS", &[SEABIOS], true),
    ("SeaBIOS and iPXE", &[SEABIOS, IPXE], true),
    ("OpenSBI", &[OPENSBI], false),
    ("EDK2", &[EDK2], false),
    ("U-Boot", &[U_BOOT], false),
];

/// A kernel that never runs either hangs, or faults and so ends with status 0 under `-no-reboot`.
pub(super) fn firmware(set: &MarkerSet, matching: &Matching) -> Result<Option<Remark>> {
    let accepts = |status| set.statuses().is_none_or(|accepted| accepted.contains(&status));
    let wanted = set.markers().find(|(_, marker)| !marker.sense.accepts(0)).map(|(index, _)| index);
    let status = match wanted {
        // The verdict rests on other checks, or on a status of 0 that the guest may well give on purpose.
        None if set.keeps_recipe_checks || set.is_addition || !accepts(TIMED_OUT) => return Ok(None),
        // Firmware alone does not answer commands.
        _ if !set.commands.is_empty() => return Ok(None),
        _ if accepts(TIMED_OUT) => TIMED_OUT,
        _ if accepts(0) => 0,
        _ => return Ok(None),
    };
    let all = FIRMWARE.iter().flat_map(|(_, texts, _)| texts.iter().flat_map(|text| text.lines()));
    let pool = Pool::of(set, all.flat_map(|line| [line.to_owned(), format!("{line}\r")]), matching)?;
    for &(name, texts, is_on_screen) in FIRMWARE {
        let runs = |log| {
            let end = if log == Log::Kernel { "\r" } else { "" };
            let is_shown = log == Log::Kernel || (log == Log::Screen && is_on_screen);
            let lines = texts.iter().flat_map(|text| text.lines()).filter(|_| is_shown);
            let boot = Vec::from_iter(lines.map(|line| format!("{line}{end}")));
            let lines = vec![boot; set.power_cycles() + 1].join(&CUT_LINE.to_owned());
            Some(
                lines
                    .iter()
                    .filter_map(|line| Some(RepeatedLine { line: pool.index_of(line)?, times: 1 }))
                    .collect(),
            )
        };
        let boot = Synthetic {
            logs: Log::ALL.map(runs),
            status,
            reports: Default::default(),
            dialogue: Default::default(),
        };
        if matches!(verdict::decide(set, &boot.observe(&pool))?, SetJudgement::Judged(faults) if faults.iter().all(Option::is_none))
        {
            return Ok(Some(Remark {
                location: set.location(wanted.unwrap_or(0)),
                message: format!("the set would pass on the output of {name} alone, with status {status}"),
                remedy: Some("`require` a line that only your kernel prints"),
            }));
        }
    }
    Ok(None)
}

pub(super) fn echoes(set: &MarkerSet, matching: &Matching) -> Result<Vec<Remark>> {
    let mut remarks = Vec::new();
    for (index, marker) in set.markers() {
        if let Some(echo) =
            Echo::meeting(set, index, matching)?.iter().find(|echo| can_reach(set, marker, echo))
        {
            let finding =
                format!("can be met by the echo of what {} types", set.location_of_line(echo.input.line));
            let remedy = "match something that the command prints, and that is not in the command itself";
            remarks.push(Remark::on(set, index, finding, Some(remedy)));
        }
    }
    Ok(remarks)
}

/// A `then` looks only past the step before it. The echo is behind it if that step follows the typing, or is the
/// prompt on whose line a serial console echoes.
fn can_reach(set: &MarkerSet, marker: &Marker, echo: &Echo<'_>) -> bool {
    let Some(before) = marker.predecessor(echo.log) else { return true };
    if Some(before) != echo.input.after {
        return Some(before) < echo.input.after;
    }
    let is_first = set
        .inputs
        .iter()
        .find(|input| input.after == Some(before))
        .is_some_and(|first| first.line == echo.input.line);
    let is_prompt = set.marker(before).is_none_or(|step| {
        examples::of(&step.pattern, examples::Effort::Quick)[0]
            .trim_end()
            .ends_with(['$', '#', '>', '%', ':', '?'])
    });
    !(is_first && is_prompt && echo.log == Log::Kernel)
}
