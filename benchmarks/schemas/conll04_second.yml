Kill: {head: Peop, tail: Peop, says: "{tail} was murdered by {head}."}
Live_In: {head: Peop, tail: Loc, says: "{head} is a resident of {tail}."}
Located_In: {head: Loc, tail: Loc, says: "{head} is a part of {tail}."}
OrgBased_In: {head: Org, tail: Loc, says: "{head} has its headquarters in {tail}."}
Work_For: {head: Peop, tail: Org, says: "{head} is employed by {tail}."}
