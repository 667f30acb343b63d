//! Takes what the preloaded library tells, and has each launch judged, counted and announced.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;
use std::sync::Arc;

use warpfit::{Contract, Device, Dim3, Facts, Kernel, LaunchPlanner, RequiredBlock};
use warpfit_port::{Name, Options, Owner};
use warpfit_watch::Observer;
use warpfit_watch::wire::ring::event;
use warpfit_watch::wire::{
    Fault, Function, Gpu, Input, Launch, Logged, Reply, Request, Site, Zone, fault_name, flag, word,
};

use super::announce::Announcer;
use super::image::Image;
use super::record::Record;
use super::site::{Author, Sites};
use super::subject::{Index, Subject};
use super::tally::Tally;
use super::{caller, gpu, logged, zone};

const UNNAMED: &str = "an unnamed kernel";

#[derive(Default)]
pub struct Watcher {
    pub options: Options,
    pub live: Vec<Rc<LaunchPlanner>>,
    pub extra: Vec<Rc<LaunchPlanner>>,
    pub tallies: Vec<Tally>,
    /// A kernel that is loaded again, or by another process, has the same tally.
    places: HashMap<Identity, usize>,
    sites: Sites,
    pub announcer: Announcer,
    pub record: Option<Record>,
    pub processes: u64,
    pub graph_launches: u64,
    /// Launches on a GPU that could not be made out.
    pub unjudged_launches: u64,
    pub gaps: BTreeSet<String>,
}

/// The name, the facts, the image's hash, the owner, whether it is Triton's, and the live GPU.
type Identity = (String, Facts, Option<u64>, Owner, bool, usize);

#[derive(Default)]
pub struct Process {
    functions: BTreeMap<u64, Loaded>,
    images: HashMap<u64, Image>,
    /// The tallies of its latest kernels, newest first.
    latest: [Option<usize>; 3],
}

impl Process {
    fn note_launch(&mut self, function: u64) {
        let tally = self.functions.get(&function).and_then(|loaded| loaded.tally);
        let known = self.latest.iter().position(|own| *own == tally);
        if tally.is_some() {
            self.latest[..=known.unwrap_or(2)].rotate_right(1);
            self.latest[0] = tally;
        }
    }
}

#[derive(Default)]
struct Loaded {
    /// There is none if its GPU could not be made out.
    tally: Option<usize>,
    /// The last launch in the ring, and its group.
    words: Vec<u64>,
    group: Option<usize>,
    /// The group of its last refusal, if that counts as unread.
    unread: Option<usize>,
}

impl Watcher {
    pub fn new(options: Options, extra: Vec<Device>, record: Option<Record>) -> Self {
        let extra = extra.into_iter().map(|device| Rc::new(LaunchPlanner::new(device))).collect();
        Self { options, extra, record, ..Self::default() }
    }

    fn live_gpu(&mut self, gpu: &Gpu) -> Option<usize> {
        let unknown = |error: &_| {
            _ = self.gaps.insert(format!("launches on a GPU that is not known: {error}"))
        };
        let device = gpu::device(gpu).inspect_err(unknown).ok()?;
        let known = self.live.iter().position(|planner| *planner.device() == device);
        known.or_else(|| {
            self.live.push(Rc::new(LaunchPlanner::new(device)));
            Some(self.live.len() - 1)
        })
    }

    fn introduce(&mut self, process: &mut Process, mut told: Function) -> Reply {
        told.unloaded.iter().for_each(|image| _ = process.images.remove(image));
        if told.name.is_empty() {
            told.name = UNNAMED.to_owned();
        }
        let name = Name::new(&told.name);
        let owner = caller::owner(&told.frames, &name, &mut self.sites.symbols);
        let stated = self.options.classify(&told.name, &name, Some(owner), false);
        if let Some(image) = told.image.filter(|image| !process.images.contains_key(image))
            && stated.is_some_and(|(owner, _)| owner != Owner::Library)
        {
            let Some(code) = told.code.take() else { return Reply::NeedCode };
            process.images.insert(image, Image::new(code.0));
        }
        if let Some((runtime, frame)) = told.old_runtime.as_ref().zip(told.frames.first())
            && owner == Owner::Yours
            && !(runtime.is_log_heard == 1 && self.sites.symbols.has_text(frame, logged::SIGN))
        {
            self.gaps.insert(format!(
                "launches that a statically linked CUDA {} runtime refuses for their grid or block, \
                 which it hides: build with `-cudart shared`, or with CUDA 12.9 or later",
                runtime.release / 1000
            ));
        }
        let tally =
            self.tally(&told, name, owner, told.image.and_then(|image| process.images.get(&image)));
        let inputs = tally.map_or(&[][..], |tally| self.tallies[tally].subject.inputs());
        let words = vec![0; word::INPUTS + inputs.len()];
        self.processes += u64::from(process.functions.is_empty());
        process.functions.insert(told.id, Loaded { tally, words, ..Loaded::default() });
        let inputs =
            inputs.iter().map(|own| [own.parameter, own.offset, own.bytes].map(|n| n as u64));
        Reply::Inputs(
            inputs.map(|[parameter, offset, bytes]| Input { parameter, offset, bytes }).collect(),
        )
    }

    fn tally(
        &mut self,
        told: &Function,
        name: Name,
        owner: Owner,
        image: Option<&Image>,
    ) -> Option<usize> {
        let gpu = self.live_gpu(&told.gpu)?;
        let live = self.live[gpu].clone();
        let arch = live.device().arch();
        let build = image.and_then(|image| image.build(&told.name, arch));
        let is_triton = caller::is_triton(&told.frames, image, build);
        let known = self.options.classify(&told.name, &name, Some(owner), is_triton);
        let (owner, is_triton) = known.unwrap_or((owner, is_triton));

        // It is loaded, so it runs here.
        let mut facts = build.map_or(Facts::new(), |build| build.facts_on(arch)).arch(arch);
        (facts.registers, facts.static_smem) = (told.registers, told.static_smem);
        facts.max_threads = told.max_threads;
        facts.required_cluster = <[u64; 3]>::try_from(&*told.cluster).ok().map(Dim3::from);
        if is_triton {
            // Both follow from the warps, and will again on another GPU.
            (facts.max_threads, facts.required_block) = (None, RequiredBlock::Unknown);
        }
        let identity =
            (told.name.clone(), facts, image.map(|image| image.hash), owner, is_triton, gpu);
        let place = *self.places.entry(identity).or_insert(self.tallies.len());
        if place == self.tallies.len() {
            let mut contract = Contract::new();
            contract.triton = is_triton;
            let is_kept = |target: &&Rc<LaunchPlanner>| {
                owner != Owner::Library || target.device().arch() == arch
            };
            let targets = [&live].into_iter().chain(self.extra.iter().filter(is_kept));
            let code = image.filter(|_| known.is_some() && owner != Owner::Library);
            self.tallies.push(Tally::new(Subject {
                name,
                owner,
                targets: targets.filter(|_| known.is_some()).cloned().collect(),
                live,
                kernel: Kernel::new(&told.name, facts, contract),
                reading: code
                    .and_then(|image| image.program.read(&told.name, Some(arch)).ok())
                    .map(Arc::new),
                allowed: self.options.allowed.clone(),
            }));
        }
        Some(place)
    }

    /// Judges a launch whose thread waits.
    fn launch(&mut self, loaded: &mut Loaded, launch: &Launch) -> Reply {
        let Launch { words, error, .. } = launch;
        let Some(place) = loaded.tally.filter(|_| words.len() == loaded.words.len()) else {
            self.unjudged_launches += 1;
            return Reply::Zone(Zone {
                low: vec![0; words.len()],
                high: vec![u64::MAX; words.len()],
                launches: u64::MAX,
            });
        };
        let tally = &mut self.tallies[place];
        let (subject, class) = (&tally.subject, tally.subject.class(words));
        let site = match &launch.site {
            _ if !class.has_finding() => None,
            Some(site) => self.sites.name(site, &subject.name, subject.author()),
            None => return Reply::NeedSite,
        };
        let is_discarded = |site: &Site| self.sites.discards_error(&site.frames, &subject.name);
        let is_unread = words[word::FLAGS] & flag::DISCARDED != 0
            || class.status != 0 && launch.site.as_ref().is_some_and(is_discarded);

        let (at, is_new) = tally.group(&class, site.as_deref());
        let group = &mut tally.groups[at];
        group.add(words);
        if class.status != 0 {
            group.error =
                if error.is_empty() { format!("error {}", class.status) } else { error.clone() };
            group.unread += u64::from(is_unread);
            loaded.unread = is_unread.then_some(at);
        }
        if is_new {
            self.announcer.announce(&tally.subject, words, &class, site.as_deref(), &group.error);
        }
        self.record
            .iter_mut()
            .for_each(|own| own.write(place, &tally.subject, words, site.as_deref()));
        loaded.group = None;
        let Some((reach, launches)) = tally.next_zone(&class) else { return Reply::Done };
        let zone = zone::around(&tally.subject, words, &class, reach, launches);
        if class.broken.is_empty() {
            tally.remember_legal(&zone);
        }
        Reply::Zone(zone)
    }

    /// Judges a launch from the ring, and says whether its zone was right to let it pass.
    fn passed(&mut self, place: usize, loaded: &mut Loaded) -> bool {
        let (tally, words) = (&mut self.tallies[place], &loaded.words);
        let class = tally.class_in_passing(words);
        let likeliest = tally.likeliest(&class);
        let at = likeliest.unwrap_or_else(|| tally.group(&class, None).0);
        tally.groups[at].add(words);
        loaded.group = Some(at);
        let site = tally.groups[at].site.as_deref();
        self.record.iter_mut().for_each(|own| own.write(place, &tally.subject, words, site));
        let has_slipped = likeliest.is_none() && class.has_finding();
        if has_slipped {
            self.announcer.announce(&tally.subject, words, &class, None, "");
            tally.has_slipped = true;
        }
        !has_slipped
    }

    /// Names the kernels that may have caused a fault, unless a finding has explained it.
    fn fault(&mut self, process: &Process, Fault { status, site }: &Fault) -> Option<()> {
        let (error, newest) = (fault_name(*status)?, process.latest[0]?);
        let latest = process.latest.iter().flatten().map(|&place| &self.tallies[place]);
        let explains = |tally: &Tally| {
            tally
                .groups
                .iter()
                .any(|own| own.class.index == Index::Wraps || own.class.status == *status)
        };
        if latest.clone().any(explains) || self.tallies[newest].subject.targets.is_empty() {
            return None;
        }
        let site = self.sites.name(site, &Name::new(UNNAMED), Author::Other);
        let latest = Vec::from_iter(latest.map(|tally| &tally.subject));
        self.announcer.announce_fault(error, site.as_deref(), &latest);
        self.tallies[newest].fault = Some(error);
        Some(())
    }

    fn logged(&mut self, Logged { message, gpu, site }: Logged) -> Option<Reply> {
        let (words, max_threads) = logged::launch(&message)?;
        let name =
            self.sites.native(&site.frames, &Name::new(UNNAMED)).stub.unwrap_or(UNNAMED.into());
        let (told, name) = (
            Function { name: name.clone(), gpu, max_threads, ..Function::default() },
            Name::new(&name),
        );
        let owner = caller::owner(&site.frames, &name, &mut self.sites.symbols);
        let mut loaded = Loaded {
            tally: self.tally(&told, name, owner, None),
            words: words.clone(),
            ..Loaded::default()
        };
        Some(self.launch(
            &mut loaded,
            &Launch { function: 0, words, error: logged::ERROR.into(), site: Some(site) },
        ))
    }
}

impl Observer for Watcher {
    type Process = Process;

    fn answer(&mut self, process: &mut Process, request: Request) -> Reply {
        match request {
            Request::Function(told) => return self.introduce(process, told),
            Request::Launch(launch) => {
                process.note_launch(launch.function);
                return self.launch(process.functions.entry(launch.function).or_default(), &launch);
            }
            Request::Logged(logged) => _ = self.logged(logged),
            Request::Unjudged(name) => _ = self.gaps.insert(format!("launches through {name}")),
            Request::Fault(fault) => _ = self.fault(process, &fault),
            Request::Drain => {}
        }
        Reply::Done
    }

    fn record(
        &mut self,
        process: &mut Process,
        kind: u64,
        function: u64,
        changes: &mut dyn Iterator<Item = (usize, u64)>,
    ) -> bool {
        self.graph_launches += u64::from(kind == event::GRAPH);
        if kind == event::LAUNCH {
            process.note_launch(function);
        }
        let Some(loaded) = process.functions.get_mut(&function) else { return true };
        for (at, value) in changes {
            loaded.words.get_mut(at).into_iter().for_each(|word| *word = value);
            loaded.group = None;
        }
        match (kind, loaded.tally, loaded.group) {
            (event::LAUNCH, Some(place), Some(at)) => self.tallies[place].groups[at].count += 1,
            (event::LAUNCH, Some(place), None) => return self.passed(place, loaded),
            (event::LAUNCH, None, _) => self.unjudged_launches += 1,
            (event::ERROR_READ, Some(place), _) => {
                loaded
                    .unread
                    .take()
                    .into_iter()
                    .for_each(|at| self.tallies[place].groups[at].unread -= 1);
            }
            _ => {}
        }
        true
    }
}
