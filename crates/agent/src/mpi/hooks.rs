//! The blocking functions of MPI.

use std::ffi::CStr;

use warplens_record::CommunicationRole as Role;

use crate::interpose::{Hook, find_hook, hooks};

hooks! {
    pub static HOOKS: Role, enter = super::enter, words = 12;

    Role::Initialise => MPI_Init MPI_Init_thread;
    Role::Finalise => MPI_Finalize;
    Role::Other =>
        MPI_Send MPI_Bsend MPI_Rsend MPI_Ssend MPI_Recv
        MPI_Mrecv MPI_Sendrecv MPI_Sendrecv_replace MPI_Probe MPI_Mprobe MPI_Wait MPI_Waitall
        MPI_Waitany MPI_Waitsome MPI_Barrier MPI_Bcast MPI_Gather MPI_Gatherv MPI_Scatter
        MPI_Scatterv MPI_Allgather MPI_Allgatherv MPI_Alltoall MPI_Alltoallv MPI_Alltoallw
        MPI_Reduce MPI_Allreduce MPI_Reduce_scatter MPI_Reduce_scatter_block MPI_Scan MPI_Exscan
        MPI_Neighbor_allgather MPI_Neighbor_allgatherv MPI_Neighbor_alltoall MPI_Neighbor_alltoallv
        MPI_Neighbor_alltoallw MPI_Comm_create MPI_Comm_create_group MPI_Comm_dup MPI_Comm_split
        MPI_Comm_split_type MPI_Intercomm_create MPI_Intercomm_merge MPI_Cart_create MPI_Cart_sub
        MPI_Dist_graph_create MPI_Dist_graph_create_adjacent MPI_Win_create MPI_Win_allocate
        MPI_Win_allocate_shared MPI_Win_free MPI_Win_fence MPI_Win_start MPI_Win_complete
        MPI_Win_wait MPI_Win_lock MPI_Win_lock_all MPI_Win_unlock MPI_Win_unlock_all MPI_Win_flush
        MPI_Win_flush_all MPI_File_open MPI_File_close MPI_File_sync MPI_File_read MPI_File_read_at
        MPI_File_read_all MPI_File_read_at_all MPI_File_write MPI_File_write_at MPI_File_write_all
        MPI_File_write_at_all;
}

/// The hook for `MPI_X` or `PMPI_X`, each also with the `_c` of large counts.
pub fn hook_for(symbol: &CStr) -> Option<&'static Hook> {
    let symbol = symbol.to_bytes();
    let name =
        Some(symbol.strip_prefix(b"P").unwrap_or(symbol)).filter(|it| it.starts_with(b"MPI_"))?;
    find_hook(HOOKS, name.strip_suffix(b"_c").unwrap_or(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_function_has_the_same_hook() {
        let hooked = |symbol| hook_for(symbol).map(|hook| hook.symbol);
        let spellings = [c"MPI_Send", c"PMPI_Send", c"MPI_Send_c", c"PMPI_Send_c"];
        assert_eq!(spellings.map(hooked), [Some(c"MPI_Send"); 4]);
        assert_eq!([c"MPI_Isend", c"mpi_send_", c"PPMPI_Send"].map(hooked), [None; 3]);
    }
}
