//! Compiled kernels against cuobjdump's listing and the READMEs of `tests/data`.

use warpfit_formats::Error;
use warpfit_formats::binary::{self, Form, Kernel};

const FATBIN: &[u8] = include_bytes!("data/nvcc/app.fatbin");
const CUBIN: &[u8] = include_bytes!("data/nvcc/app.sm_90.cubin");
const BUNDLE: &[u8] = include_bytes!("data/hip-bundle/compressed.co");

fn kernels(image: &[u8]) -> Vec<Kernel> {
    binary::read(image).expect("a readable file").kernels
}

/// A fatbin with one entry.
fn fatbin(kind: u8, flags: u64, payload: &[u8], unpacked: usize) -> Vec<u8> {
    let mut entry = [0; 64];
    (entry[0], entry[4], entry[28]) = (kind, 64, 90);
    for (offset, value) in
        [(8, payload.len() as u64), (16, payload.len() as u64), (40, flags), (56, unpacked as u64)]
    {
        entry[offset..offset + 8].copy_from_slice(&value.to_le_bytes());
    }
    [&FATBIN[..8], &(64 + payload.len() as u64).to_le_bytes(), &entry, payload].concat()
}

/// An x86-64 ELF object with one section of content.
fn host_object(section: &str, content: &[u8]) -> Vec<u8> {
    let names = format!("\0{section}\0");
    let header = |name: u32, kind: u32, offset: usize, size: usize| {
        let place = [(offset as u64).to_le_bytes(), (size as u64).to_le_bytes()].concat();
        [&name.to_le_bytes()[..], &kind.to_le_bytes(), &[0; 16], &place, &[0; 24]].concat()
    };
    let mut elf = [0; 64];
    elf[..7].copy_from_slice(b"\x7fELF\x02\x01\x01");
    (elf[16], elf[18], elf[20], elf[40], elf[52], elf[58], elf[60], elf[62]) =
        (1, 62, 1, 64, 64, 64, 3, 1);
    let sections = [
        header(0, 0, 0, 0),
        header(0, 3, 256, names.len()),
        header(1, 1, 256 + names.len(), content.len()),
    ];
    [&elf[..], &sections.concat(), names.as_bytes(), content].concat()
}

#[test]
fn a_fatbin_agrees_with_cuobjdump() {
    let listing = include_str!("data/nvcc/app.res-usage.txt");
    let (mut arch, mut name, mut expected) = ("", "", Vec::new());
    for line in listing.lines().map(str::trim) {
        arch = line.strip_prefix("arch = ").unwrap_or(arch);
        name = line.strip_prefix("Function ").map_or(name, |rest| rest.trim_end_matches(':'));
        if let ["REG", registers, "STACK", _, "SHARED", shared, ..] =
            line.split([' ', ':']).collect::<Vec<_>>()[..]
        {
            expected.push((
                name,
                arch,
                registers.parse().ok(),
                shared.parse::<u64>().unwrap() - 1024,
            ));
        }
    }
    let kernels = kernels(FATBIN);
    let found: Vec<_> = kernels
        .iter()
        .map(|k| (k.name.as_str(), k.arch.as_str(), k.registers, k.static_smem))
        .collect();
    assert_eq!((found.len(), found), (10, expected));
    assert_eq!((kernels[0].form, kernels[9].form), (Form::CubinAndPtx, Form::Cubin));
}

#[test]
fn a_cubin_with_line_information_gives_its_ptx_with_the_source_lines() {
    let cubin = include_bytes!("data/nvcc/lined.sm_90.cubin");
    let [text] = &binary::ptx_texts(cubin).unwrap()[..] else { panic!("one PTX text") };
    assert_eq!(binary::read_ptx(text).unwrap().len(), 2);
    let loc_of = |instruction| {
        let before = &text[..text.find(instruction).unwrap()];
        before.lines().rfind(|line| line.starts_with(".loc")).unwrap().trim_end()
    };
    assert_eq!(loc_of("mad.lo.s32"), ".loc 1 8 0");
    assert_eq!(loc_of("vote.sync"), ".loc 1 12 0");
    assert_eq!(
        loc_of("%ctaid.x"),
        ".loc 1 7 0 .loc 1 3 0, function_name inlined, inlined_at 1 7 0"
    );
    assert!(text.ends_with(".file 1 \"/src/lined.cu\"\n"));
    assert_eq!(binary::ptx_texts(&fatbin(2, 0, cubin, 0)).unwrap(), [text.as_str()]);
}

#[test]
fn ptx_states_the_same_facts_as_its_cubin() {
    let [text] = &binary::ptx_texts(FATBIN).unwrap()[..] else { panic!("one PTX text") };
    let facts = |kernels: Vec<Kernel>| {
        let mut facts: Vec<_> = kernels
            .into_iter()
            .map(|k| (k.name, k.static_smem, k.max_threads, k.cluster, k.param_bytes))
            .collect();
        facts.sort();
        facts
    };
    let from_cubin = facts(kernels(CUBIN));
    assert_eq!(facts(binary::read_ptx(text).unwrap()), from_cubin);
    assert_eq!(from_cubin[3], ("_Z11staged_copyILi512EEvPf".into(), 2048, Some(256), None, 8));
    assert_eq!(from_cubin[4], ("_Z6pairedPf".into(), 0, None, Some([2, 1, 1]), 8));
    assert_eq!(binary::ptx_texts(CUBIN).unwrap(), [""; 0]);
}

#[test]
fn both_cubin_abi_versions_are_read() {
    let facts =
        |k: &Kernel| (k.arch.clone(), k.registers, k.static_smem, k.required_block, k.param_bytes);
    let old = kernels(include_bytes!("data/triton-cache/matmul-sm86-s5/tile_matmul.cubin"));
    assert_eq!(facts(&old[0]), ("sm_86".into(), Some(167), 0, Some([256, 1, 1]), 56));
    let new = kernels(include_bytes!("data/triton-cache/xent-sm90-w32/row_xent.cubin"));
    assert_eq!(facts(&new[0]), ("sm_90a".into(), Some(45), 0, Some([1024, 1, 1]), 48));
    let ptx =
        binary::read_ptx(include_str!("data/triton-cache/xent-sm90-w32/row_xent.ptx")).unwrap();
    assert_eq!(facts(&ptx[0]), ("sm_90a".into(), None, 0, Some([1024, 1, 1]), 48));
}

#[test]
fn ptx_counts_the_shared_memory_that_a_kernel_reaches() {
    let text = r#"
        .version 8.0 // .entry commented()
        .target sm_80, debug
        .file 1 "a { b.cu"
        .shared .align 8 .b8 table[0x40];
        .shared .f32 unused[1000];
        .extern .shared .align 16 .b8 dynamic[];
        .func (.param .b32 result) helper(.param .b32 x);
        .extern .entry elsewhere(.param .u32 n);
        .visible .entry caller(.param .u8 flag, .param .align 16 .b8 big[24]) .maxntid 8, 4 .pragma "nounroll"; {
            .shared .v2.f32 a[2][3], b;
            { call (r), helper, (x); }
            ld.shared.f32 %f1, [dynamic];
        }
        .func (.param .b32 result) helper(.param .b32 x) { mov.u32 %r1, table; call helper; }
        .entry idle { ret; }"#;
    let kernels = binary::read_ptx(text).unwrap();
    let facts: Vec<_> = kernels
        .iter()
        .map(|k| (k.name.as_str(), k.static_smem, k.param_bytes, k.max_threads))
        .collect();
    assert_eq!(facts, [("caller", 48 + 8 + 64, 40, Some(32)), ("idle", 0, 0, None)]);
    assert!(
        binary::read_ptx(&text[..text.len() - 1]).unwrap_err().to_string().contains("ends inside")
    );
}

#[test]
fn plain_and_lz4_entries_are_read() {
    assert_eq!(kernels(&fatbin(2, 0, CUBIN, 0)), kernels(CUBIN));
    assert_eq!(
        kernels(&fatbin(2, 0x2000, &lz4_flex::block::compress(CUBIN), CUBIN.len())),
        kernels(CUBIN)
    );
    assert!(matches!(binary::read(&fatbin(2, 0x2000, &[0; 8], 1 << 40)), Err(Error::OverLimit(_))));
    assert!(binary::read(&fatbin(8, 0, b"ir", 0)).unwrap().unread[0].contains("LTO"));
}

#[test]
fn host_files_give_up_the_code_they_embed() {
    let cuda = host_object(".nv_fatbin", &[FATBIN, FATBIN].join(&[0; 8][..]));
    assert_eq!((kernels(&cuda).len(), binary::ptx_texts(&cuda).unwrap().len()), (20, 2));
    let hip = host_object(".hip_fatbin", BUNDLE);
    assert_eq!(kernels(&hip), kernels(BUNDLE));
    let archive = |member: Vec<u8>| {
        [format!("!<arch>\n{:48}{:<10}`\n", "a.o/", member.len()).into(), member].concat()
    };
    assert_eq!(kernels(&archive(hip.clone())).len(), 4);
    assert!(matches!(
        binary::read(&(0..5).fold(hip, |inner, _| archive(inner))),
        Err(Error::OverLimit(_))
    ));
    assert!(
        binary::read(&host_object(".hipFatBinSegment", b"HIPK")).unwrap().unread[0]
            .contains("kpack")
    );
    assert!(matches!(binary::read(&host_object(".text", b"x")), Err(Error::Unrecognised(_))));
}

#[test]
fn every_truncation_is_an_error() {
    for image in [FATBIN, CUBIN, &host_object(".nv_fatbin", FATBIN)] {
        for len in (0..image.len()).step_by(5) {
            assert!(binary::read(&image[..len]).is_err(), "{len} of {} bytes", image.len());
        }
    }
}
