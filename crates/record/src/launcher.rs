//! What a job's launcher tells each of its ranks, through the environment.

use std::env;

/// One process's place in a job of several.
#[derive(Clone, Debug, PartialEq)]
pub struct Placement {
    pub rank: u32,
    pub size: u32,
    /// The same in all ranks of the job.
    pub job: String,
    /// Whether the next job is sure to have another id.
    pub is_job_unique: bool,
}

struct Launcher {
    rank: &'static str,
    size: &'static str,
    /// Those of these that are set make up the job's id. Any of the first kind makes it unique.
    unique: &'static [&'static str],
    shared: &'static [&'static str],
}

/// Innermost first: `mpirun` may itself run in a step of Slurm's, and `torchrun` in either.
const LAUNCHERS: [Launcher; 4] = [
    Launcher {
        rank: "RANK",
        size: "WORLD_SIZE",
        unique: &[],
        shared: &["TORCHELASTIC_RUN_ID", "MASTER_ADDR", "MASTER_PORT"],
    },
    Launcher {
        rank: "OMPI_COMM_WORLD_RANK",
        size: "OMPI_COMM_WORLD_SIZE",
        unique: &[
            "PMIX_NAMESPACE",
            "OMPI_MCA_ess_base_jobid",
            "OMPI_MCA_orte_precondition_transports",
        ],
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
        let number = |name| variable(name)?.parse::<u32>().ok();
        // Containers often have a `RANK` of their own, which says nothing of an MPI job inside.
        let is_torchrun = variable("TORCHELASTIC_RUN_ID").is_some();
        LAUNCHERS[usize::from(!is_torchrun)..].iter().find_map(|launcher| {
            let (rank, size) = (number(launcher.rank)?, number(launcher.size)?);
            let names = launcher.unique.iter().chain(launcher.shared);
            let job: Vec<_> = names.filter_map(|name| variable(name)).collect();
            let is_job_unique = launcher.unique.iter().any(|name| variable(name).is_some());
            (rank < size && size > 1).then(|| Self {
                rank,
                size,
                job: job.join(" "),
                is_job_unique,
            })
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
    fn one_rank_or_nonsense_is_no_job() {
        for variables in ["PMI_RANK=0 PMI_SIZE=1", "PMI_RANK=2 PMI_SIZE=2", "PMI_RANK=x PMI_SIZE=2"]
        {
            assert_eq!(place(variables), None);
        }
    }
}
