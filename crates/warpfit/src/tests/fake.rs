//! A runtime whose clock moves only when a test says so.

use std::collections::HashMap;
use std::ffi::c_void;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use warpfit_backend::runtime::{Function, Memory, Module, RawStream, Runtime};

use crate::activity::Activity;
use crate::{
    Binary, Contract, DeclaredKernel, Device, Dim3, Error, Facts, Gpu, Kernel, Launch,
    LaunchPlanner, Result, Source,
};

#[derive(Default)]
pub struct State {
    pub clock: Duration,
    pub timings: usize,
    /// The launches that were accepted, and all their blocks.
    pub launches: u64,
    pub blocks: u64,
    /// One launch fails, when this many have been accepted.
    pub fails_after: Option<u64>,
    pub capturing: bool,
    pub faulted: bool,
    pub lacks_compiler: bool,
    /// The text of each source that was compiled.
    pub compiled: Vec<String>,
    memory: HashMap<u64, Vec<u8>>,
}

#[derive(Clone)]
pub struct Fake {
    planner: Arc<LaunchPlanner>,
    state: Arc<Mutex<State>>,
    activity: Arc<Activity>,
}

impl Fake {
    pub fn gpu(device: &str) -> (Self, Gpu) {
        Self::planned_by(LaunchPlanner::new(Device::named(device).unwrap()))
    }

    pub fn planned_by(planner: LaunchPlanner) -> (Self, Gpu) {
        let fake =
            Self { planner: Arc::new(planner), state: Arc::default(), activity: Arc::default() };
        (fake.clone(), Gpu { activity: fake.activity.clone(), ..Gpu::new(Arc::new(fake)) })
    }

    /// A kernel that takes no time and few registers.
    pub fn declare(gpu: &Gpu, name: &str, contract: Contract) -> Result<DeclaredKernel> {
        Ok(gpu.load(vec![0, 32])?.declare(name, contract)?.named(name))
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// Stands for a launch on this GPU.
    pub fn spend(&self, microseconds: u64) -> Result<()> {
        self.activity.note_launch();
        self.state().clock += Duration::from_micros(microseconds);
        Ok(())
    }
}

// SAFETY: its handles and addresses are never followed.
unsafe impl Runtime for Fake {
    fn planner(&self) -> &LaunchPlanner {
        &self.planner
    }

    fn stream(&self) -> RawStream {
        RawStream { context: 0, handle: std::ptr::null_mut() }
    }

    fn native(&self) -> &dyn std::any::Any {
        self
    }

    /// The source is the microseconds that its kernel takes and its registers, or else an error.
    fn compile(&self, source: &Source) -> Result<Binary> {
        if self.state().lacks_compiler {
            return Err(Error::Unavailable("no compiler".into()));
        }
        self.state().compiled.push(source.text().to_owned());
        let numbers: Result<Vec<u8>, _> = source.text().split(' ').map(str::parse).collect();
        let log = || format!("a remark\nerror: {}\nmore", source.text());
        numbers.map(Binary::from).map_err(|_| Error::compile(source.name(), "a fake", log()))
    }

    fn load(&self, code: &[u8]) -> Result<Box<dyn Module>> {
        let kernel = Kernel::new("fake", Facts::new().registers(code[1].into()), Contract::new());
        Ok(Box::new(Code { fake: self.clone(), kernel, microseconds: code[0].into() }))
    }

    fn allocate(&self, bytes: usize) -> Result<Box<dyn Memory>> {
        let memory = &mut self.state().memory;
        let address = memory.len() as u64 + 1;
        // The tuner's flush is never read.
        memory.insert(address, vec![0xAA; bytes.min(1024)]);
        Ok(Box::new(Allocation { fake: self.clone(), address }))
    }

    fn time(&self, work: &mut dyn FnMut() -> Result<()>) -> Result<Duration> {
        self.state().timings += 1;
        let start = self.state().clock;
        work().map(|()| self.state().clock - start)
    }

    fn synchronize(&self) -> Result<()> {
        let fault = || Error::driver("synchronize", 700, "illegal address".into());
        if self.state().faulted { Err(fault()) } else { Ok(()) }
    }

    fn is_capturing(&self) -> Result<bool> {
        Ok(self.state().capturing)
    }
}

#[derive(Clone)]
struct Code {
    fake: Fake,
    kernel: Kernel,
    microseconds: u64,
}

impl Module for Code {
    fn function(&self, _: &str) -> Result<Arc<dyn Function>> {
        Ok(Arc::new(self.clone()))
    }
}

// SAFETY: its handles and addresses are never followed.
unsafe impl Function for Code {
    fn planner(&self) -> &LaunchPlanner {
        &self.fake.planner
    }

    fn kernel(&self) -> &Kernel {
        &self.kernel
    }

    fn context(&self) -> usize {
        0
    }

    fn param_sizes(&self) -> Option<&[usize]> {
        None
    }

    fn resident_facts(&self, _: Dim3, _: u64, _: Option<Dim3>) -> Result<Facts> {
        Ok(self.kernel.facts().blocks_per_sm(4))
    }

    fn prepare(&self, _: u64) -> Result<()> {
        Ok(())
    }

    unsafe fn launch(&self, _: *mut c_void, launch: &Launch, _: &mut [*mut c_void]) -> Result<()> {
        {
            let state = &mut *self.fake.state();
            if state.fails_after.take_if(|count| *count == state.launches).is_some() {
                return Err(Error::driver("launch", 2, "out of memory".into()));
            }
            state.launches += 1;
            state.blocks += launch.grid.product() as u64;
        }
        self.fake.spend(self.microseconds)
    }
}

struct Allocation {
    fake: Fake,
    address: u64,
}

// SAFETY: its handles and addresses are never followed.
unsafe impl Memory for Allocation {
    fn address(&self) -> u64 {
        self.address
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.fake.state().memory.insert(self.address, bytes.to_vec());
        Ok(())
    }

    fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        bytes.copy_from_slice(&self.fake.state().memory[&self.address][offset..][..bytes.len()]);
        Ok(())
    }

    /// Clearing and copying take long, so a timing that includes them shows it.
    fn zero(&mut self) -> Result<()> {
        self.fake.state().memory.get_mut(&self.address).unwrap().fill(0);
        self.fake.spend(1_000_000)
    }

    unsafe fn copy_from(&mut self, source: u64) -> Result<()> {
        let bytes = self.fake.state().memory[&source].clone();
        self.write(&bytes).and_then(|()| self.fake.spend(1_000_000))
    }

    unsafe fn copy_to(&self, target: u64) -> Result<()> {
        // SAFETY: the caller's promise is the same.
        unsafe { Self { fake: self.fake.clone(), address: target }.copy_from(self.address) }
    }
}
