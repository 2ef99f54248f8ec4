//! What a job's launcher tells each of its ranks, through the environment.

use std::env;

use twox_hash::XxHash3_64;

/// One process's place in a job of several.
#[derive(Clone, Debug, PartialEq)]
pub struct Placement {
    pub rank: u32,
    pub size: u32,
    /// The same in all ranks of the job.
    pub job: String,
    /// Whether the next job is sure to have another id.
    pub is_job_unique: bool,
    /// Whether `srun` started it, or a shell that `srun` started.
    pub is_from_slurm: bool,
}

struct Launcher {
    rank: &'static str,
    size: &'static str,
    /// Those of these that are set make up the job's id. Any of the first kind makes it unique.
    unique: &'static [&'static str],
    shared: &'static [&'static str],
}

/// `torchrun`, and any script or scheduler that sets PyTorch's variables.
const PYTORCH: Launcher = Launcher {
    rank: "RANK",
    size: "WORLD_SIZE",
    unique: &[],
    shared: &["TORCHELASTIC_RUN_ID", "MASTER_ADDR", "MASTER_PORT"],
};

/// Open MPI's key to its transports, which a recording must not give away.
const JOB_KEY: &str = "OMPI_MCA_orte_precondition_transports";

/// Innermost first: `mpirun` may itself run in a step of Slurm's.
const LAUNCHERS: [Launcher; 3] = [
    Launcher {
        rank: "OMPI_COMM_WORLD_RANK",
        size: "OMPI_COMM_WORLD_SIZE",
        unique: &["PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid", JOB_KEY],
        shared: &[],
    },
    // Hydra starts its helpers in a step of their own, and gives its jobs no id.
    Launcher {
        rank: "PMI_RANK",
        size: "PMI_SIZE",
        unique: &["PALS_APID"],
        shared: &["PMI_JOBID", "SLURM_JOB_ID", "SLURM_STEP_ID"],
    },
    // A batch script has a `SLURM_PROCID` too, but is no step.
    Launcher {
        rank: "SLURM_PROCID",
        size: "SLURM_STEP_NUM_TASKS",
        unique: &["SLURM_STEP_ID"],
        shared: &["SLURM_JOB_ID", "SLURM_RESTART_COUNT"],
    },
];

impl Placement {
    /// Absent unless a launcher started this process as one of several.
    pub fn from_environment() -> Option<Self> {
        Self::from_variables(|name| env::var(name).ok())
    }

    fn from_variables(variable: impl Fn(&str) -> Option<String>) -> Option<Self> {
        let is_set = |name| variable(name).is_some();
        let outer = LAUNCHERS.iter().find_map(|launcher| launcher.place(&variable));
        // A container or a batch script often has a `RANK`, which says nothing of a job inside it.
        let is_innermost = |own: &Self| match &outer {
            _ if is_set("TORCHELASTIC_RUN_ID") => true,
            Some(outer) => is_set("LOCAL_RANK") && own.size > outer.size,
            None => is_set("MASTER_ADDR") || is_set("LOCAL_RANK"),
        };
        PYTORCH.place(&variable).filter(is_innermost).or(outer)
    }
}

impl Launcher {
    fn place(&self, variable: impl Fn(&str) -> Option<String>) -> Option<Placement> {
        let number = |name| variable(name)?.trim().parse::<u32>().ok();
        let (rank, size) = (number(self.rank)?, number(self.size)?);
        let part = |&name: &&str| match variable(name)? {
            key if name == JOB_KEY => Some(format!("{:x}", XxHash3_64::oneshot(key.as_bytes()))),
            value => Some(value),
        };
        let job: Vec<_> = self.unique.iter().chain(self.shared).filter_map(part).collect();
        (rank < size && size > 1).then(|| Placement {
            rank,
            size,
            job: job.join(" "),
            is_job_unique: self.unique.iter().any(|name| variable(name).is_some()),
            is_from_slurm: self.rank == "SLURM_PROCID"
                || self.rank == "PMI_RANK" && variable("MPI_LOCALRANKID").is_none(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn place(variables: &str) -> Option<(u32, u32, String)> {
        let variable = |name: &str| {
            let mut pairs = variables.split(' ').filter_map(|pair| pair.split_once('='));
            pairs.find(|pair| pair.0 == name).map(|pair| pair.1.to_owned())
        };
        Placement::from_variables(variable).map(|place| (place.rank, place.size, place.job))
    }

    #[test]
    fn the_innermost_launcher_counts() {
        let script = "SLURM_JOB_ID=9 SLURM_PROCID=1 SLURM_NTASKS=2 RANK=3 WORLD_SIZE=4";
        assert_eq!(place(script), None);
        let step = format!("{script} SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=2");
        assert_eq!(place(&step), Some((1, 2, "0 9".into())));
        let mpi = format!("{step} OMPI_COMM_WORLD_RANK=5 OMPI_COMM_WORLD_SIZE=8 PMIX_NAMESPACE=n");
        assert_eq!(place(&mpi), Some((5, 8, "n".into())));
        assert_eq!(place(&format!("{mpi} TORCHELASTIC_RUN_ID=r")), Some((3, 4, "r".into())));
    }

    #[test]
    fn pytorchs_variables_count_unless_another_launcher_is_inside_them() {
        let plain = "RANK=3 WORLD_SIZE=4 MASTER_ADDR=a";
        assert_eq!(place(plain), Some((3, 4, "a".into())));
        let step = format!("{plain} SLURM_PROCID=1 SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=2");
        assert_eq!(place(&step), Some((1, 2, "0".into())));
        assert_eq!(place(&format!("{step} LOCAL_RANK=1")), Some((3, 4, "a".into())));
    }

    #[test]
    fn a_jobs_key_tells_jobs_apart_without_being_shown() {
        let id =
            |key| place(&format!("OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=2 {JOB_KEY}={key}"));
        assert!(id("secret") != id("other") && !id("secret").unwrap().2.contains("secret"));
    }

    #[test]
    fn one_rank_or_nonsense_is_no_job() {
        for variables in ["PMI_RANK=0 PMI_SIZE=1", "PMI_RANK=2 PMI_SIZE=2", "PMI_RANK=x PMI_SIZE=2"]
        {
            assert_eq!(place(variables), None);
        }
    }
}
