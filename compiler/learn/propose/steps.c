#include "compiler/learn/propose/steps.h"

#include "compiler/learn/propose/needs.h"

void propose_all(struct proposal *proposal)
{
    find_filled_caches(proposal);
    propose_base(proposal);
    propose_workspace(proposal);
    propose_modules(proposal);
    propose_search_path(proposal);
    propose_modules(proposal); /* their commands may now be found elsewhere */
    propose_writes(proposal);
    propose_programs(proposal);
    propose_libraries(proposal);
    propose_reads(proposal);
    propose_directories(proposal);
    propose_links(proposal);
    propose_connections(proposal);
    propose_syscalls(proposal);
    propose_limits(proposal);

    note_refused_files(proposal);
    if (proposal->record->unreadable)
        proposal_note(proposal, "A process kept its memory private, so its files are unknown.");
    if (proposal->record->foreign_calls)
        proposal_note(proposal, "A program for another ABI, which a sandbox kills.");
}
